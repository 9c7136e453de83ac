// Columns as a clinician would name them.

const NAMES = {
  vcdr: "Vertical CDR", hcdr: "Horizontal CDR", area_cdr: "Area CDR", p_glaucoma: "P(glaucoma)", isnt: "ISNT rule kept",
  rim_inferior: "Inferior rim", rim_superior: "Superior rim", rim_nasal: "Nasal rim", rim_temporal: "Temporal rim",
  rim_min: "Thinnest rim", itc: "Iris contact", iris_lens_contact: "Iris-lens contact",
  iris_ciliary_contact: "Iris-ciliary contact", pupil: "Pupil",
};
const UNITS = { mm: "mm", mm2: "mm²", deg: "°", dd: "DD", px: "px" };

export function named(column) {
  const [, stem, unit] = column.match(/^(.*?)(?:_(mm2?|deg|dd|px))?$/s);
  const words = stem.replaceAll("_", " ");
  const acronym = /^(aod|tisa|ara|tia|it|cbt|ac[dwa]|cct|tcpd|icpd|tca)\d*$/.test(stem);
  const name = Object.hasOwn(NAMES, stem) ? NAMES[stem] : acronym ? stem.toUpperCase() : capital(words);
  return { name, unit: UNITS[unit] ?? "" };
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
