// A reader's page: one case at a time, in their own order.

import { capital, named } from "./names.js";
import { $, bindKeys, fill, get, h, picture, post, say, when } from "./page.js";
import { Viewer } from "./viewer.js";

const ROUNDS = { practice: "Practice", unaided: "Unaided", aided: "With the model's answers" };
const viewer = new Viewer($("viewer"));
const study = await get("study");
let { progress } = study;
let current = null; // the case on show: round, position, side, model, choices, active, feedback
let ahead = null, busy = false;

// Time counts only while the case can be seen, and outlasts a reload.
const clock = {
  since: null,
  key: () => `${location.pathname}${current.round}/${current.position}`,
  start() { this.since = document.hidden ? null : performance.now(); },
  stop() {
    const seconds = Number(sessionStorage.getItem(this.key())) + (this.since === null ? 0 : (performance.now() - this.since) / 1000);
    sessionStorage.setItem(this.key(), seconds);
    this.since = null;
    return Math.round(seconds * 1000) / 1000;
  },
};
document.addEventListener("visibilitychange", () => current && (document.hidden ? clock.stop() : clock.start()));

function load(round, position) {
  const path = `${round}/${position}`;
  if (ahead?.path !== path) {
    const loading = { path, loaded: Promise.all([get(path), picture(`${path}/picture`)]) };
    loading.loaded.catch(() => ahead === loading && (ahead = null));
    ahead = loading;
  }
  return ahead.loaded;
}

function showScreen(reading) {
  $("welcome").hidden = reading;
  for (const id of ["reading", "pause", "bar"]) $(id).hidden = !reading;
  $("round").hidden = !reading || (current.round === "unaided" && !("aided" in progress.total));
  $("count").textContent = "";
}

function welcome() {
  if (current) clock.stop();
  current = null;
  const { open, done, total, opens_at } = progress;
  const paused = open.some((round) => done[round]);
  $("heading").textContent = opens_at ? "The first round is complete" : !open.length ? "All done. Thank you." : paused ? "Paused" : open[0] === "aided" ? "The second round" : study.title;
  $("instructions").textContent = opens_at ? `The second opens on ${when(opens_at)}. Come back then by the same link.` : open.length ? study.instructions : "Every answer is saved. You can close this page.";
  fill($("starts"), open.map((round, at) => {
    const verb = round === "practice" ? "Practise" : done[round] ? "Go on" : at ? "End practice and start" : "Start";
    return h("button", { class: at ? null : "primary", onclick: () => next(round) }, `${verb}: ${total[round] - done[round]} to read`, !at && h("kbd", {}, "Enter"));
  }));
  showScreen(false);
}

async function next(round) {
  if (!progress.open.includes(round)) return welcome();
  const position = progress.done[round] + 1, total = progress.total[round];
  const [facts, bitmap] = await load(round, position).catch((error) => { welcome(); throw error; });
  if (current) clock.stop();
  current = { round, position, ...facts, choices: new Map(), active: 0, feedback: null };
  showScreen(true);
  viewer.show(bitmap);
  $("round").textContent = ROUNDS[round];
  $("count").textContent = `Case ${position} of ${total}`;
  Object.assign($("bar"), { max: total, value: position - 1 });
  Object.assign($("side"), { hidden: !facts.side, textContent: `Judge the angle on the ${facts.side} of the image.` });
  draw();
  clock.start();
  if (position < total) load(round, position + 1);
}

function draw() {
  const { choices, active, model, feedback } = current;
  fill($("questions"), study.questions.map((question, at) => {
    const { name } = question, taught = feedback?.[name];
    const options = [...question.choices, null].map((choice, number) => h("button", {
      "aria-pressed": String(choices.get(name) === choice), disabled: Boolean(feedback),
      class: choice === null ? "quiet" : taught?.truth === choice ? "right" : null, onclick: () => choose(at, choice),
    }, h("kbd", {}, choice === null ? 0 : number + 1), choice === null ? "Cannot tell" : capital(choice)));
    return h("fieldset", { class: at === active && !feedback ? "active" : null },
      h("legend", {}, question.text),
      model && h("p", { class: "model" }, "The model says ", h("b", {}, Object.hasOwn(model, name) ? model[name] : "nothing of this")),
      h("div", { class: "row" }, options),
      taught && lesson(taught, choices.get(name)));
  }));
  fill($("submit"), feedback || current.round !== "practice" ? "Next case" : "Show the answer", h("kbd", {}, "Enter"));
  $("submit").disabled = choices.size < study.questions.length;
  document.querySelector("fieldset.active")?.scrollIntoView({ block: "nearest" });
}

function lesson({ truth, hint, measures }, given) {
  const verdict = truth === null ? "This case has no reference answer." : truth === given ? "Right." : `The answer is ${truth}.`;
  return h("div", { class: "lesson" },
    h("b", { class: truth === given ? "good" : "warn" }, verdict), " ", hint,
    h("dl", { class: "values" }, Object.entries(measures).map(([column, value]) => {
      const { name, unit } = named(column);
      return h("div", {}, h("dt", {}, name), h("dd", {}, `${value} ${unit}`));
    })));
}

function choose(at, choice) {
  if (current.feedback || choice === undefined || busy) return;
  current.choices.set(study.questions[at].name, choice);
  step(at + 1);
}

function step(to) {
  current.active = Math.min(Math.max(to, 0), study.questions.length - 1);
  draw();
}

async function submit() {
  if (busy || (current && $("submit").disabled)) return;
  busy = true;
  try {
    if (!current) return await next(progress.open[0]);
    const shown = current, { round, position } = shown;
    if (shown.feedback) return await next(round);
    const answer = { choices: Object.fromEntries(shown.choices), seconds: (shown.seconds ??= clock.stop()) };
    const reply = await post(`${round}/${position}`, answer);
    say();
    ({ progress } = reply);
    if (current !== shown) return welcome(); // paused meanwhile
    shown.feedback = reply.feedback;
    await (shown.feedback ? draw() : next(round));
  } finally {
    busy = false;
  }
}

// A held key must not answer cases unseen.
const once = (action) => (event) => current && !event.repeat && action();
const pick = (find) => once(() => choose(current.active, find(study.questions[current.active].choices)));
const digits = Object.fromEntries([..."123456789"].map((digit) => [digit, pick((choices) => choices[digit - 1])]));
bindKeys([
  ["1–9 Y N", "Answer the marked question", { ...digits, y: pick((all) => all.find((c) => c === "yes")), n: pick((all) => all.find((c) => c === "no")) }],
  ["0", "Cannot tell", { 0: pick(() => null) }],
  ["↑ ↓", "Another question", { ArrowUp: once(() => step(current.active - 1)), ArrowDown: once(() => step(current.active + 1)) }],
  ["Enter", "Save and go on", { Enter: (event) => event.repeat || submit() }],
  ["P", "Pause: hide the picture and stop the clock", { p: once(welcome) }],
  ...viewer.keys,
]);
$("submit").onclick = submit;
$("pause").onclick = welcome;
document.title = $("title").textContent = study.title;
$("reader").textContent = study.reader;
welcome();
