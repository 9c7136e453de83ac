"use strict";
const uvea = (() => {
  const $ = (selector, root = document) => root.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const json = (name) => all(`script.${name}`).flatMap((script) => JSON.parse(script.textContent));
  const positions = (names) => Object.fromEntries(names.map((name, position) => [name, position]));

  const layout = JSON.parse($("#layout").textContent);
  const LINE = positions(layout.line), EYE = positions(layout.eye);
  const TONES = { closed: "bad", open: "good", high: "bad", medium: "warn", low: "good", failed: "bad", ungradable: "warn", refer: "bad", review: "warn" };
  const RANKS = { low: 0, medium: 1, high: 2, good: 0, usable: 1, reject: 2, retake: 0, review: 1, refer: 2, L: 0, R: 1 };
  const ADVICE = {
    focus: "Blurred: focus on the vessels at the disc. If it stays hazy, the eye's lens may be cloudy.",
    illumination: "Too dark or unevenly lit: dim the room, let the pupil widen, and check the flash and the working distance.",
    field: "Poorly framed: move the fixation target until the whole disc is well inside the picture.",
    artefacts: "Spots, lashes or reflections: clean the lens, hold the lid up, and centre the camera on the pupil.",
  };
  const fixed = (digits) => (value) => value.toFixed(digits);
  // A model is never sure enough for 0% or 100%.
  const percent = (p) => (p < 0.01 ? "<1%" : p > 0.99 ? ">99%" : `${Math.round(100 * p)}%`);
  const unit = (digits, name) => (value) => `${value.toFixed(digits)}${name}`;
  const dd = unit(2, " DD");
  const MEASURES = {
    hcdr: ["Horizontal CDR", fixed(2)],
    area_cdr: ["Area CDR", fixed(2)],
    isnt: ["ISNT rule", (holds) => (holds ? "holds" : "broken")],
    rim_min_dd: ["Thinnest rim", dd],
    p_gradable: ["Gradable", percent],
    rim_inferior_dd: ["Inferior rim", dd],
    rim_superior_dd: ["Superior rim", dd],
    rim_nasal_dd: ["Nasal rim", dd],
    rim_temporal_dd: ["Temporal rim", dd],
    disc_height_px: ["Disc height", (value) => `${value.toFixed(0)} px`],
  };
  const mm = unit(2, " mm"), yes = (holds) => (holds ? "yes" : "no");
  const CHAMBER = {
    acd_mm: ["Depth", mm],
    acw_mm: ["Width", mm],
    aca_mm2: ["Area", unit(1, " mm²")],
    lens_vault_mm: ["Lens vault", mm],
    pupil_mm: ["Pupil", mm],
    cct_mm: ["Central cornea", mm],
  };
  const ANGLE = {
    aod500_mm: ["AOD500", mm],
    aod750_mm: ["AOD750", mm],
    tisa500_mm2: ["TISA500", unit(3, " mm²")],
    tisa750_mm2: ["TISA750", unit(3, " mm²")],
    tia500_deg: ["TIA500", unit(0, "°")],
    itc_mm: ["Iris contact", mm],
    it750_mm: ["IT750", mm],
    iris_curvature_mm: ["Iris curvature", mm],
    iris_ciliary_contact_mm: ["Ciliary contact", mm],
    p_pb: ["Pupillary block", percent],
    p_tpi: ["Thick iris", percent],
    p_alcb: ["Forward ciliary body", percent],
    plateau: ["Plateau iris", yes],
    lens_driven: ["High lens vault", yes],
    spur_confidence: ["Spur confidence", percent],
  };
  const MECHANISMS = { pure_pb: "pupillary block", pure_non_pb: "no pupillary block", multiple: "several mechanisms", other: "no known mechanism" };

  // Every string becomes a text node, so a file's name can never become markup.
  function make(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children.flat().filter(Boolean));
    return node;
  }
  const badge = (word) => word && make("span", `badge ${TONES[word] ?? ""}`, word);
  const small = (text) => text && make("span", "small", text);
  const cells = (...contents) => contents.map((content) => make("td", "", content));
  const sentence = (text) => text && text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
  const listed = (names, values, className = "") =>
    make("dl", className, Object.entries(names).filter(([name]) => values[name] != null)
      .map(([name, [label, format]]) => make("div", "", make("dt", "", label), make("dd", "", format(values[name])))));
  function svgNode(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  function named(line) {
    const row = Object.fromEntries(layout.line.map((name, position) => [name, line[position]]));
    row.name = row.file.split(/[\\/]/).pop() + (row.frame ? `, frame ${row.frame}` : "");
    row.verdict = row.risk ?? row.angle ?? (row.status === "ok" ? null : row.status);
    return row;
  }

  // ---- Views: a row's pictures and further measurements, in the page or in a script beside it

  const views = new Map();
  function view([id, values, pictures]) {
    views.set(id, { values, pictures });
  }
  function withView(row, use) {
    if (!row.view) return;
    if (views.has(row.view)) return use(views.get(row.view));
    const script = document.createElement("script");
    script.src = `${layout.views}/${row.view.slice(0, 2)}/${row.view}.js`;
    script.onload = script.onerror = () => {
      script.remove();
      const note = `The pictures are missing: keep the folder ${layout.views} beside this page.`;
      use(views.get(row.view) ?? { values: { note }, pictures: {} });
    };
    document.head.append(script);
  }
  function picture(kind, data, alt) {
    if (!data) return make("div", "picture");
    const svg = svgNode("svg", { viewBox: "0 0 1000 1000" });
    for (const part of ["disc", "cup"]) if (data[part]) svg.append(svgNode("polygon", { class: part, points: data[part] }));
    for (const [part, points] of data.paths ?? []) svg.append(svgNode("polygon", { class: part, points }));
    const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${data.jpeg}`, alt });
    return make("div", `picture ${kind}`, image, svg);
  }
  function pair(row) {
    const node = make("div", "pair", picture(), picture());
    withView(row, ({ values, pictures }) => {
      const worse = values.angles?.find((angle) => angle.p_closed === row.p_closed);
      const near = pictures.disc ?? pictures[worse?.side] ?? pictures.left ?? pictures.right;
      node.replaceChildren(picture("whole", pictures.whole, "The image"), picture("near", near, values.angles ? "Its angle" : "Its optic disc"));
    });
    return node;
  }

  // ---- Only one page of a list is ever in the document

  function paged(nav, size, draw) {
    let items = [], page = 0;
    const [previous, next] = nav.querySelectorAll("button");
    function show() {
      const start = page * size, shown = items.slice(start, start + size);
      const count = (n) => n.toLocaleString("en");
      $("span", nav).textContent = shown.length
        ? `${count(start + 1)} to ${count(start + shown.length)} of ${count(items.length)}`
        : "Nothing matches.";
      previous.disabled = !page;
      next.disabled = start + size >= items.length;
      previous.hidden = next.hidden = items.length <= size;
      draw(shown);
      $(".scroll", nav.parentNode).scrollTop = 0;
    }
    for (const button of [previous, next]) {
      button.onclick = () => {
        page += Number(button.dataset.step);
        show();
        if (nav.parentNode.getBoundingClientRect().top < 0) nav.parentNode.scrollIntoView();
      };
    }
    return (list) => {
      [items, page] = [list, 0];
      show();
    };
  }
  function activates(node, action) {
    node.tabIndex = 0;
    node.onclick = action;
    node.onkeydown = (event) => event.key === "Enter" && action();
    return node;
  }

  // ---- The images

  const form = $("#filters").elements;
  let lines, sorted, patient = null, sort = {};

  function scanDetail(row, values, pictures) {
    const angles = values.angles.map((angle) => {
      const call = angle.closed == null ? angle.status : angle.closed ? "closed" : "open";
      const why = MECHANISMS[angle.mechanism] ?? (angle.borderline ? "borderline" : "");
      const title = make("h4", "", sentence(`${angle.side} of the image`).slice(0, -1), " ", badge(call), " ", small(why));
      const reason = angle.reason !== row.reason && angle.reason && make("p", "small", sentence(angle.reason));
      const drawn = pictures[angle.side] && [picture("near", pictures[angle.side], "The angle"), listed(ANGLE, angle)];
      return make("div", "angle", title, drawn, reason);
    });
    const legend = [make("i", "spur"), "scleral spur", make("i", "aod"), "AOD500 and AOD750", make("i", "tisa"), "TISA"];
    const basis = values.angles.find((angle) => angle.basis)?.basis;
    const chamber = pictures.whole && make("div", "angle", picture("whole", pictures.whole, "The scan"), listed(CHAMBER, values));
    return make("div", "", values.note && make("p", "advice", values.note), angles, make("p", "small legend", legend), chamber, small(basis && `Calls: ${basis}.`));
  }

  function showDetail(row) {
    const about = [row.patient && `Patient ${row.patient}`, { L: "left eye", R: "right eye" }[row.eye]];
    if (row.quality) about.push(`quality: ${row.quality}`);
    const body = make("div", "", row.reason && make("p", "advice", row.status !== "ok" && make("b", "", sentence(row.status)), " ", sentence(row.reason)));
    $("#detail").replaceChildren(
      make("h3", "", row.name),
      make("p", "small", row.file, make("br"), about.filter(Boolean).join(" · ")),
      body,
    );
    withView(row, ({ values, pictures }) => {
      if (values.review) body.before(make("p", "small", badge(values.review), ` by ${values.reviewer}, ${values.reviewed_at.slice(0, 10)}`));
      if (values.angles) return body.append(scanDetail(row, values, pictures));
      const legend = pictures.disc ? [make("i", "disc"), "disc", make("i", "cup"), "cup"] : [];
      if (pictures.whole) body.prepend(pair(row), make("p", "small legend", legend));
      const tile = (label, ...value) => make("div", "tile", make("span", "", label), make("b", "", value));
      const spread = values.vcdr_sd != null && make("small", "", ` ± ${values.vcdr_sd.toFixed(2)} SD`);
      const tiles = [
        row.vcdr != null && tile("Vertical cup-to-disc ratio", row.vcdr.toFixed(2), spread),
        row.risk && tile("Probability of glaucoma", percent(row.p_glaucoma), " ", badge(row.risk)),
      ];
      const problems = values.quality_problems?.split("; ").map((problem) => ADVICE[problem] ?? problem) ?? [];
      const retake = [make("h4", "", "For a better photograph"), make("ul", "retake", problems.map((text) => make("li", "", text)))];
      body.append(
        make("div", "tiles", tiles),
        make("div", "", values.note && make("p", "advice", values.note), problems.length && retake),
        listed(MEASURES, values),
      );
    });
  }

  function tableRow(row) {
    const under = sentence(row.reason) || (row.patient ? `Patient ${row.patient}` : row.file.replace(/[^\\/]*$/, ""));
    const file = [make("div", "name", row.name), make("div", "small", under)];
    const risk = [badge(row.verdict), " ", small(row.risk && percent(row.p_glaucoma))];
    const node = make("tr", "", cells(row.view && pair(row), file, row.eye, row.quality, row.vcdr?.toFixed(2), risk));
    node.title = row.file;
    node.select = () => {
      $("#images .selected")?.classList.remove("selected");
      node.classList.add("selected");
      showDetail(row);
    };
    return activates(node, () => {
      node.select();
      $("#detail").scrollIntoView({ block: "nearest" });
    });
  }

  function card(row, position) {
    const ratio = row.vcdr == null ? sentence(row.reason) : `VCDR ${row.vcdr.toFixed(2)} · quality: ${row.quality}`;
    const node = make("article", "", pair(row), make("div", "name", row.name), badge(row.verdict), " ", small(ratio));
    return activates(node, () => {
      form.gallery.click();
      const inTable = $("#images tbody").rows[position];
      inTable.focus();
      inTable.click();
    });
  }

  const showImages = paged($("#image-pager"), 48, (page) => {
    const rows = page.map(named);
    $("#images tbody").replaceChildren(...rows.map(tableRow));
    $("#gallery").replaceChildren(...rows.map(card));
    $("#detail").hidden = !rows.length;
    $("#images tbody").rows[0]?.select();
  });

  function filter() {
    const text = form.text.value.trim().toLowerCase();
    const wanted = [...["status", "risk", "quality", "angle"].map((name) => [LINE[name], form[name].value]), [LINE.patient, patient]];
    const tests = wanted.filter(([, value]) => value).map(([position, value]) => (line) => line[position] === value);
    if (text) tests.push((line) => [LINE.file, LINE.patient, LINE.reason].some((at) => line[at]?.toLowerCase().includes(text)));
    Object.assign($("#patient-filter"), { hidden: !patient, textContent: `Patient ${patient} ×` });
    showImages(tests.reduce((left, test) => left.filter(test), sorted));
  }

  function sortBy(column) {
    const descending = sort.column === column ? !sort.descending : !["file", "eye"].includes(column);
    sort = { column, descending };
    if (column === "file") {
      sorted = descending ? [...lines].reverse() : lines;
    } else {
      const at = LINE[column], sign = descending ? -1 : 1;
      const rank = (value) => (typeof value === "string" ? RANKS[value] : value);
      // Numbers in a typed array sort several times faster. Empty cells go last either way.
      const keys = Float64Array.from(lines, (line) => {
        const value = line[at] ?? (column === "p_glaucoma" ? line[LINE.p_closed] : null);
        return value == null ? 9 : sign * rank(value);
      });
      sorted = Array.from(keys.keys()).sort((a, b) => keys[a] - keys[b]).map((index) => lines[index]);
    }
    for (const head of all("th[data-sort]")) head.ariaSort = head.dataset.sort !== column ? null : descending ? "descending" : "ascending";
    filter();
  }

  function only(name, value) {
    for (const control of ["text", "status", "risk", "quality", "angle"]) form[control].value = control === name ? value : "";
    patient = name === "patient" ? value : null;
    filter();
    $("#images-title").scrollIntoView({ behavior: "smooth" });
  }

  // ---- The referral list

  function referralRow([name, referral, difference, ...eyes]) {
    const why = eyes.flatMap((eye, side) => {
      const which = ["the right eye", "the left eye", "an eye of unknown side"][side], risk = eye?.[EYE.risk];
      if (!eye) return [];
      const scanned = eye[EYE.graded_quadrants] != null;
      const cupped = risk ? risk !== "low" && `${risk} risk in ${which}` : !scanned && `no usable image of ${which}`;
      const outvoted = risk !== "high" && eye[EYE.high_risk_images] && `a high-risk image of ${which}`;
      const outdated = eye[EYE.outdated] && `no usable image of ${which} at its latest visit`;
      return [cupped, outvoted, outdated, eye[EYE.angles_closed] && `a closed angle in ${which}`];
    });
    if (difference >= layout.asymmetry) why.push("the cups differ");
    const describe = (eye) => {
      const graded = eye?.[EYE.graded_quadrants], closed = eye?.[EYE.closed_quadrants];
      const angle = graded ? make("div", "", badge(closed ? "closed" : "open"), " ", small(`${closed} of ${graded} quadrants closed`)) : null;
      if (!eye?.[EYE.risk]) return angle ?? small(eye ? "not measured" : "no image");
      const ratio = eye[EYE.vcdr] == null ? "" : ` · VCDR ${eye[EYE.vcdr].toFixed(2)}`;
      return [badge(eye[EYE.risk]), " ", small(percent(eye[EYE.p_glaucoma]) + ratio), angle];
    };
    const sides = eyes.slice(0, 2).map((eye) => (eye || !eyes[2] ? describe(eye) : small("side unknown")));
    const node = make("tr", "", cells(name, badge(referral), ...sides, difference?.toFixed(2), sentence(why.filter(Boolean).join("; "))));
    node.cells[4].className = "num";
    return activates(node, () => only("patient", name));
  }

  function showReferrals() {
    const ranked = json("referrals").map((line) => {
      const [, referral, difference, ...eyes] = line;
      const worst = Math.max(...eyes.map((eye) => eye?.[EYE.p_glaucoma] ?? 0));
      const risk = Math.max(...eyes.map((eye) => RANKS[eye?.[EYE.risk]] ?? 0));
      return { line, urgency: 8 * RANKS[referral] + 4 * risk + 2 * (difference >= layout.asymmetry) + worst };
    });
    const draw = (page) => $("#referrals tbody").replaceChildren(...page.map(({ line }) => referralRow(line)));
    paged($("#referral-pager"), 200, draw)(ranked.sort((a, b) => b.urgency - a.urgency));
  }

  // ---- An eye's angles round the clock, as an examiner faces it

  function ring([name, eye]) {
    const at = (hour, radius) => [radius * Math.sin((hour * Math.PI) / 6), -radius * Math.cos((hour * Math.PI) / 6)];
    const width = Math.min(7, 200 / eye.ring.length + 0.3);
    const spokes = eye.ring.map(([hour, closed, aod]) => {
      // Outwards from the circle, 40 units to the millimetre. A closed angle points inwards.
      const [[x1, y1], [x2, y2]] = [at(hour, 36), at(hour, closed ? 26 : 37 + 40 * Math.min(aod ?? 0.15, 0.8))];
      return svgNode("line", { x1, y1, x2, y2, "stroke-width": width, class: closed ? "closed" : "" });
    });
    const hours = [12, 3, 6, 9].map((hour) => svgNode("text", { x: at(hour, 76)[0], y: at(hour, 76)[1] }, hour));
    const circles = [36, 57].map((r) => svgNode("circle", { r }));
    const extent = eye.closed_extent_deg == null ? [] : [svgNode("text", { "font-size": 13 }, `${Math.round(eye.closed_extent_deg)}°`)];
    const plot = svgNode("svg", { viewBox: "-84 -84 168 168", role: "img" }, ...circles, ...spokes, ...hours, ...extent);
    const facts = [`${eye.closed_quadrants} of ${eye.graded_quadrants} quadrants closed`, MECHANISMS[eye.mechanism]];
    if (eye.clock_hours === "assumed") facts.push("frames assumed evenly spaced from 3 o'clock");
    return make("figure", "", plot, make("div", "name", name), make("figcaption", "", facts.filter(Boolean).join("; ")));
  }

  function start() {
    const rings = json("rings").sort(([, a], [, b]) => b.closed_quadrants - a.closed_quadrants);
    $("#rings .panel").append(...rings.map(ring));
    $("#rings").hidden = !rings.length;
    lines = json("lines");
    sortBy("p_glaucoma");
    if ($("#referrals")) showReferrals();
    for (const head of all("th[data-sort]")) head.onclick = () => sortBy(head.dataset.sort);
    for (const button of all("[data-filter]")) button.onclick = () => only(button.dataset.filter, button.dataset.value);
    $("#patient-filter").onclick = () => only();
    $("#filters").onsubmit = (event) => event.preventDefault();
    $("#filters").oninput = ({ target }) => {
      $("#browser").classList.toggle("bare", !form.outlines.checked);
      $("#browser").classList.toggle("gallery", form.gallery.checked);
      if (target.type !== "checkbox") filter();
    };
    $("#images tbody").onkeydown = (event) => {
      const { previousSibling: ArrowUp, nextSibling: ArrowDown } = event.target;
      const row = { ArrowUp, ArrowDown }[event.key];
      if (!row) return;
      event.preventDefault();
      row.focus();
      row.select();
    };
  }

  return { view, start };
})();
