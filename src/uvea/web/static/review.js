// The review page. It measures nothing itself: every number comes from the library, through the server.

import { BADGES, List } from "./list.js";
import { Marks, bounds, middle } from "./marks.js";
import { capital } from "./names.js";
import { $, bindKeys, fill, get, h, picture, post, request, say, when } from "./page.js";
import { values } from "./values.js";
import { Viewer } from "./viewer.js";

const KINDS = { fundus: "Fundus", asoct: "AS-OCT", ubm: "UBM" };
const viewer = new Viewer($("viewer")), marks = new Marks(viewer, moved), list = new List((position) => act(() => open(position)));
const ahead = new Map(); // requests for the next images, by id
const edited = []; // for undoing the last verdict from the next image
let image = null; // as the server last described it
let facts = {}; // spacing_mm, refraction and the sides whose spur is hidden
let judged = null; // the image that a verdict has just moved on from: {id, saved}
let draft = false; // a mark was put down at a guess, and is not to be saved until someone has placed it
let moves = 0, savedMoves = 0, waiting = 0, previewing = false, settle, queue = Promise.resolve();

// Actions run one after another, in the order of the keys, each after any move that is still unsaved.
function act(action) {
  waiting += 1;
  const done = queue.then(async () => {
    if (moves > savedMoves && !draft && !viewer.following) await save("corrected");
    await action?.();
  });
  queue = done.catch((error) => say(error.message, "bad")).finally(() => (waiting -= 1));
}

function load(id) {
  if (!ahead.has(id)) {
    const loading = get(`images/${id}`).then(async (found) => [found, found.box && await picture(`images/${id}/picture`)]);
    loading.catch(() => ahead.delete(id));
    ahead.set(id, loading);
  }
  return ahead.get(id);
}

async function open(position) {
  const line = await list.line(position);
  if (!line) return;
  if (draft && moves > savedMoves) say("What you drew was not saved, since you did not accept it.");
  judged = null;
  list.select(position);
  history.replaceState(null, "", `#${line.id}`);
  const [found, bitmap] = await load(line.id).catch((error) => [{ line, row: { reason: error.message } }]);
  marks.held = null;
  endRuler();
  show(found);
  if (bitmap) {
    viewer.show(bitmap, found.box);
    if (marks.items.disc) frame();
    sharpen(found, bitmap);
  } else viewer.blank("There is no picture to review.");
  const next = (await list.line(position + 1))?.id;
  for (const id of ahead.keys()) if (id !== next) ahead.delete(id);
  if (next) load(next);
}

// A large photograph comes reduced, to be quick, and in full if the reviewer stays on it.
function sharpen({ line, size_px }, bitmap) {
  const current = () => image?.line.id === line.id;
  if (bitmap.width < size_px[0]) {
    setTimeout(async () => {
      const full = current() && await picture(`images/${line.id}/picture?full=true`);
      if (current()) viewer.paint(full, [0, 0, ...size_px]);
    }, 500);
  }
}

function show(found) {
  image = found;
  const { disc, cup, spurs = {}, spacing_mm, refraction } = found.marks ?? {}, { ruler } = marks.items;
  const seen = Object.entries(spurs).filter(([, spur]) => spur).map(([side, spur]) => [side, [spur]]);
  marks.items = structuredClone({ ...(disc && { disc, cup }), ...Object.fromEntries(seen), ...(ruler && { ruler }) });
  if (!marks.items[marks.held?.name]) marks.held = null;
  facts = { spacing_mm, refraction, hidden: Object.keys(spurs) };
  [draft, savedMoves] = [false, moves];
  describe(found);
}

function drawn() {
  const { disc, cup, left, right } = marks.items, { hidden, ...stated } = facts;
  if (image.row.modality === "fundus") return { disc, cup };
  const spurs = Object.fromEntries(hidden.map((side) => [side, null]));
  return { ...stated, spurs: { ...spurs, ...(left && { left: left[0] }), ...(right && { right: right[0] }) } };
}

function describe({ row, drawings = [] }) {
  const { line, automatic, edits = [], tissue = [], original = {}, box } = image, isScan = box && row.modality !== "fundus";
  const button = (text, key, action, more = {}) => h("button", { onclick: action, ...more }, text, key && h("kbd", {}, key));
  const was = line.review === "corrected" || moves > savedMoves ? [original.disc, original.cup].filter(Boolean) : [];
  marks.backdrop = [["tissue", tissue], ["drawing", drawings], ["automatic", was]].flatMap(([kind, all]) => all.map((points) => [kind, points]));
  marks.draw();
  const stated = (event) => act(() => save("corrected", { refraction: event.target.value }));
  fill($("details"),
    h("h2", { title: line.file }, line.name, " ", line.review && h("span", { class: `badge ${BADGES[line.review]}` }, line.review)),
    h("p", { class: "muted small" }, [KINDS[row.modality], { L: "left eye", R: "right eye" }[row.eye], line.patient].filter(Boolean).join(" · ")),
    draft && h("p", { class: "advice" }, "Not saved yet: put the marks in place, then accept."),
    [row.reason, row.note].filter(Boolean).map((text) => h("p", { class: "advice" }, capital(text))),
    box && values(row, automatic),
    isScan && h("p", { class: "muted small scale" }, "spacing_x_mm" in row ? `A pixel is ${row.spacing_x_mm} by ${row.spacing_y_mm} mm${facts.spacing_mm ? ", from your ruler" : ""}.` : "The scale is unknown."),
    h("div", { class: "row" },
      box && !isScan && !marks.items.disc && button("Draw disc and cup", "1", () => hold(0)),
      isScan && ["left", "right"].map((side, at) => (marks.items[side]
        ? button(`No ${side} spur`, null, () => dropSpur(side))
        : button(`Add ${side} spur`, String(at + 1), () => hold(at)))),
      isScan && button(marks.items.ruler ? "Set the scale" : "Ruler", marks.items.ruler ? "Enter" : "M", () => (marks.items.ruler ? askScale() : ruler())),
      row.modality === "asoct" && h("select", { "aria-label": "Refraction", onchange: stated },
        [["", "Refraction unknown"], ["corrected", "Refraction corrected"], ["raw", "Raw optical path"]].map(([value, text]) =>
          h("option", { value, selected: value === (row.refraction ?? ""), disabled: !value }, text))),
      line.review && button("Back to automatic", null, () => act(() => save("reset")))),
    marks.items.disc && h("p", { class: "muted small hint" }, "Drag an outline to reshape it, with Shift to move it, or with Alt to resize it."),
    was.length > 0 && row.risk && h("p", { class: "muted small hint" }, "Dashed: the automatic outlines. The risk is read from the photograph round the disc, so your cup does not change it."),
    edits.length > 0 && [h("h3", {}, "History"), h("ol", {}, edits.slice(-6).reverse().map((edit) => h("li", {}, `${capital(edit.action)} by ${edit.reviewer}, ${when(edit.time)}`)))]);
  $("accept").disabled = $("reject").disabled = !box;
  $("undo").disabled = !image.undoable && !edited.length && !draft;
}

function moved(name, ended) {
  if (name === "ruler") return;
  moves += 1;
  if (name === "left" || name === "right") draft = false;
  clearTimeout(settle);
  if (ended && !draft) return act();
  settle = setTimeout(act, 600); // keys have no end of a drag
  preview();
}

// One request at a time, always for the newest position.
async function preview() {
  if (previewing) return;
  previewing = true;
  try {
    for (let sent; sent !== moves && moves > savedMoves;) {
      sent = moves;
      const { line, row } = image;
      const found = await post(`images/${line.id}/preview`, drawn()).catch((error) => ({ row: { modality: row.modality, reason: error.message } }));
      if (image?.line.id === line.id && moves > savedMoves) describe(found);
    }
  } finally {
    previewing = false;
  }
}

async function save(action, stated = {}) {
  if (!image?.box) return;
  const { id } = image.line, sent = moves;
  const edit = { action, reviewer: $("reviewer").value, after: image.edits.length, marks: { ...drawn(), ...stated } };
  const found = await post(`images/${id}`, edit).catch(async (error) => {
    if (image?.line.id !== id) throw error;
    if (error.status === 409) show(await get(`images/${id}`));
    else if (error.status === 400 && !draft) show(image); // back to what is saved
    throw error;
  });
  judged = null;
  if (action !== "undo") edited.push(id);
  else if (edited.includes(id)) edited.splice(edited.lastIndexOf(id), 1);
  list.update(found.line);
  count(found);
  if (image?.line.id !== id) return;
  if (moves === sent) show(found);
  else [image, savedMoves] = [found, sent]; // its marks have been moved again since
}

const judge = (action) => (event) => event?.repeat || act(async () => {
  if (!image?.box) return;
  const settled = image.line.review === action || (action === "accepted" && image.line.review === "corrected");
  const from = { id: image.line.id, saved: !settled || draft };
  const { position } = list, isLast = position + 1 >= list.length;
  const saving = from.saved && save(action);
  if (isLast || draft) await saving;
  if (isLast) return say("That was the last image of this list.");
  // The next image need not wait for the disk, but if the verdict is not saved, its image comes back.
  const [saved] = await Promise.allSettled([saving, open(position + 1)]);
  if (saved.reason) {
    await open(position);
    throw saved.reason;
  }
  judged = from;
});

const undo = () => act(async () => {
  if (draft) return show(image);
  const { id, saved } = judged ?? { id: image?.undoable ? null : edited.at(-1), saved: true };
  if (id) await reload(id, true);
  if (saved && image?.undoable) await save("undo");
});

function count({ reviewed, reviewable }) {
  $("count").textContent = `${reviewed.toLocaleString()} of ${reviewable.toLocaleString()} reviewed`;
  Object.assign($("bar"), { max: reviewable || 1, value: reviewed });
}

async function reload(id = image?.line.id, anywhere = false) {
  const here = anywhere && [...list.lines].find(([, line]) => line.id === id);
  if (here) return open(here[0]);
  if (anywhere) $("search").value = $("filter").value = "";
  const listing = await list.reload(id);
  if (!listing) return;
  count(listing);
  ahead.clear();
  if (listing.length) return open(Math.max(listing.position, 0));
  [image, marks.items, marks.backdrop] = [null, {}, []];
  fill($("details"));
  viewer.blank(listing.reviewable ? "No image matches." : "Drop images here to analyse them.");
}

function hold(number) {
  if (!image?.box) return;
  const name = (image.row.modality === "fundus" ? ["disc", "cup"] : ["left", "right"])[number];
  if (!marks.items[name]) {
    const { clientWidth, clientHeight } = viewer.stage, [x, y] = viewer.toImage([clientWidth / 2, clientHeight / 2]);
    const radius = Math.min(image.size_px[0] / 14, clientHeight / 4 / viewer.scale);
    const ring = (r) => Array.from({ length: 96 }, (_, at) => [x + r * Math.cos(at * Math.PI / 48), y + r * Math.sin(at * Math.PI / 48)]);
    const guess = image.guesses?.[name] ?? [image.size_px[0] * (number ? 0.8 : 0.2), y];
    Object.assign(marks.items, image.row.modality === "fundus" ? { disc: ring(radius), cup: ring(radius / 2) } : { [name]: [guess] });
    [draft, moves] = [true, moves + 1];
    preview();
  }
  viewer.stage.classList.remove("bare");
  marks.hold(name);
}

function dropSpur(side) {
  if (side !== "left" && side !== "right") return;
  delete marks.items[side];
  marks.held = null;
  moved(side, true);
}

let framedSpur = 0;
function frame() {
  const { disc, left, right } = marks.items, spurs = [left, right].filter(Boolean);
  if (!disc && !spurs.length) return;
  const [x, y] = middle(disc ?? spurs[framedSpur++ % spurs.length]), [x0, y0, x1, y1] = bounds(disc ?? [[0, 0]]);
  const half = disc ? 1.15 * Math.max(x1 - x0, y1 - y0) : image.size_px[0] / (spurs.length > 1 ? 9 : 4);
  viewer.fit([x - half, y - half, x + half, y + half]);
}

function ruler() {
  if (!image?.box || image.row.modality === "fundus") return;
  if (!marks.items.ruler) {
    marks.items.ruler = [0.35, 0.65].map((share) => viewer.toImage([share * viewer.stage.clientWidth, viewer.stage.clientHeight / 2]));
    viewer.stage.classList.add("marking");
    say("Drag along a scale bar, or anything of known length. Then press Enter.");
    describe(image);
  }
  marks.hold("ruler");
}

function endRuler() {
  delete marks.items.ruler;
  viewer.stage.classList.remove("marking");
}

function askScale() {
  const known = "spacing_x_mm" in image.row;
  $("axes").hidden = !known;
  $("axis").value = "both";
  $("scale-note").textContent = known ? "" : "Pixels are taken to be square. If they are not, use the ruler again for the other direction.";
  $("scale").showModal();
  $("length").select();
}

function applyScale() {
  const [[x0, y0], [x1, y1]] = marks.items.ruler, span = [Math.abs(x1 - x0), Math.abs(y1 - y0)];
  const length = Number($("length").value.replace(",", ".")), axis = { x: 0, y: 1 }[$("axis").value];
  const { spacing_x_mm = 1, spacing_y_mm = 1 } = image.row, old = facts.spacing_mm ?? [spacing_x_mm, spacing_y_mm];
  const fault = !(length > 0) ? "Give the length in millimetres, such as 2."
    : (span[axis] ?? Math.hypot(...span)) < 10 ? "The ruler must span at least 10 pixels in that direction." : "";
  if (fault) return void ($("scale-note").textContent = fault);
  const factor = length / Math.hypot(span[0] * old[0], span[1] * old[1]);
  const spacing_mm = old.map((mm, at) => (axis === undefined ? mm * factor : at === axis ? length / span[at] : mm));
  $("scale").close();
  marks.held = null;
  endRuler();
  act(() => save("corrected", { spacing_mm }));
}

function release() {
  marks.held = null;
  endRuler();
  act(() => image && show(image));
}

async function upload(files) {
  const faults = [];
  let last;
  for (const [at, file] of files.entries()) {
    say(`Analysing ${file.name} (${at + 1} of ${files.length})…`);
    try {
      if (file.size > folder.max_upload_bytes) throw new Error(`It is past the limit of ${folder.max_upload_bytes >> 20} MB.`);
      ({ id: last } = await (await request(`uploads?${new URLSearchParams({ name: file.name })}`, { method: "PUT", body: file })).json());
    } catch (error) {
      faults.push(`${file.name}: ${error.message}`);
    }
  }
  say(faults.join("\n"), "bad");
  if (last) act(() => reload(last, true));
}

async function exportTables() {
  say("Writing the tables…");
  const { files } = await post("export");
  say();
  const dialog = h("dialog", { onclose: () => dialog.remove() },
    h("h2", {}, "The tables are up to date"),
    h("table", {}, files.map(({ name, use }) => h("tr", {}, h("th", {}, h("a", { href: `api/tables/${name}`, download: "" }, name)), h("td", { class: "muted" }, use)))),
    h("p", { class: "muted small" }, `They are in ${folder.path}, and follow every change by themselves.`),
    h("button", { onclick: () => dialog.close() }, "Close"));
  document.body.append(dialog);
  dialog.showModal();
}

const step = (by) => () => act(() => open(list.position + by));
const arrow = (x, y, otherwise) => (event) => {
  if (!marks.held) return event.repeat && waiting ? null : otherwise?.(); // a held key must not run ahead of the pictures
  marks.move([x, y].map((way) => way * (event.repeat ? 3 : 1.5) / viewer.scale));
};
const resize = (factor) => () => marks.held && marks.resize(factor);
const outlines = h("button", { "aria-pressed": "true", title: "O", onclick: () => (outlines.ariaPressed = !viewer.stage.classList.toggle("bare")) }, "Outlines");
viewer.tools.children[2].after(h("button", { title: "Z", onclick: frame }, "Close-up"), outlines);
bindKeys([
  ["↑ ↓", "Previous and next image (also K, J)", { ArrowUp: arrow(0, -1, step(-1)), ArrowDown: arrow(0, 1, step(1)), k: step(-1), j: step(1) }],
  ["A", "Accept, and go on", { a: judge("accepted"), Enter: (event) => (marks.items.ruler ? askScale() : judge("accepted")(event)) }],
  ["R", "Reject, and go on", { r: judge("rejected") }],
  ["U", "Undo", { u: undo, "Ctrl+z": undo }],
  ["1 2", "Hold disc or cup, or a spur; again for each handle", { 1: () => act(() => hold(0)), 2: () => act(() => hold(1)) }],
  ["←↑↓→", "Move what is held", { ArrowLeft: arrow(-1, 0), ArrowRight: arrow(1, 0) }],
  ["PgUp PgDn", "Enlarge or shrink it", { PageUp: resize(1.02), PageDown: resize(1 / 1.02) }],
  ["X", "The spur held cannot be seen", { x: () => dropSpur(marks.held?.name) }],
  ["M", "Ruler; again for each end", { m: ruler }],
  ["Esc", "Let go", { Escape: release }],
  ["O", "Outlines on and off", { o: () => outlines.click() }],
  ["Z", "Close-up of the disc or an angle", { z: frame }],
  ["/", "Search", { "/": () => $("search").focus() }],
  ...viewer.keys,
]);
Object.entries({
  accept: judge("accepted"), reject: judge("rejected"), undo, apply: applyScale, cancel: () => $("scale").close(),
  add: () => $("files").click(), export: () => act(exportTables),
}).forEach(([id, action]) => ($(id).onclick = action));
$("length").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  event.stopPropagation(); // or it would also accept the image
  applyScale();
};
$("search").oninput = () => act(reload);
$("filter").onchange = () => { $("filter").blur(); act(reload); };
$("files").onchange = ({ target }) => { upload([...target.files]); target.value = ""; };
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    $("drop").hidden = type !== "dragover";
    if (type === "drop") upload([...event.dataTransfer.files]);
  });
}
addEventListener("beforeunload", (event) => moves > savedMoves && event.preventDefault());

const folder = await get("folder");
$("folder").textContent = folder.name;
$("reviewer").value = sessionStorage.getItem("reviewer") ?? folder.reviewer;
$("reviewer").onchange = () => sessionStorage.setItem("reviewer", $("reviewer").value);
act(() => reload(location.hash.slice(1)));
// A table can be locked by a spreadsheet, or the folder by a run: say so while they are behind.
setInterval(async () => ($("saved").textContent = (await get("folder").catch((error) => ({ behind: error.message }))).behind), 4000);
