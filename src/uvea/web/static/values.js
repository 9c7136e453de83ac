// The measurements of one image, each beside the automatic value that it replaces.

import { capital, named } from "./names.js";
import { h } from "./page.js";

const FUNDUS = ["hcdr", "area_cdr", "rim_inferior_dd", "rim_superior_dd", "rim_nasal_dd", "rim_temporal_dd", "rim_min_dd", "isnt", "quality"];
const ANGLE = ["aod500_mm", "aod750_mm", "tisa500_mm2", "tisa750_mm2", "tia500_deg", "itc_mm", "it750_mm", "iris_curvature_mm", "iris_ciliary_contact_mm", "mechanism"];
const CHAMBER = ["acd_mm", "acw_mm", "lens_vault_mm", "pupil_mm"];
const RISKS = { low: "good", medium: "warn", high: "bad" };
const MECHANISMS = { pure_pb: "pupillary block", pure_non_pb: "not block" };

function shown(column, value) {
  if (value === undefined) return "–";
  if (column === "isnt") return value ? "yes" : "no";
  if (typeof value === "string") return MECHANISMS[value] ?? value;
  return value.toFixed(column.endsWith("_deg") ? 1 : /_mm2?$/.test(column) ? 3 : 2);
}

function pair(column, row, automatic) {
  const [now, was] = [row, automatic].map((each) => shown(column, each?.[column]));
  return [h("span", { "data-column": column }, now), now !== was && was !== "–" && h("s", { title: "The automatic value" }, was)];
}

function table(columns, rows, automatics, heads = []) {
  const known = columns.filter((column) => [...rows, ...automatics].some((row) => row && column in row));
  return h("table", {},
    heads.length > 0 && known.length > 0 && h("thead", {}, h("tr", {}, h("th"), heads.map((head) => h("th", { class: "num" }, head)))),
    h("tbody", {}, known.map((column) => {
      const { name, unit } = named(column);
      return h("tr", {}, h("th", {}, unit ? `${name} (${unit})` : name),
        rows.map((row, at) => h("td", { class: "num" }, pair(column, row, automatics[at]).reverse())));
    })));
}

function tile(name, value, badge) {
  return h("div", { class: "tile" }, h("span", {}, name), h("b", {}, value, badge));
}

function fundus(row, automatic) {
  return [
    h("div", { class: "tiles" },
      tile(row.vcdr_sd ? `Vertical CDR ± ${row.vcdr_sd.toFixed(2)}` : "Vertical CDR", pair("vcdr", row, automatic)),
      tile("P(glaucoma)", pair("p_glaucoma", row, automatic)[0], row.risk && h("span", { class: `badge ${RISKS[row.risk]}` }, row.risk))),
    table(FUNDUS, [row], [automatic]),
  ];
}

function scan(row, automatic) {
  const { angles = [] } = row, before = angles.map(({ side }) => automatic.angles?.find((each) => each.side === side));
  const call = (angle) => (!("closed" in angle) ? "–" : angle.closed ? "Closed" : angle.borderline ? "Narrow" : "Open");
  const explained = angles.filter(({ reason }) => reason && !row.reason?.includes(reason));
  return [
    h("div", { class: "tiles" }, angles.map((angle) => tile(`${capital(angle.side)} of the image`, call(angle)))),
    table(ANGLE, angles, before, angles.length > 1 ? angles.map((angle) => capital(angle.side)) : []),
    table(CHAMBER, [row], [automatic]),
    explained.map(({ side, reason }) => h("p", { class: "muted small" }, `Blanks in the ${side} angle: ${reason}.`)),
  ];
}

export const values = (row, automatic) => (row.modality === "fundus" ? fundus : scan)(row, automatic);
