// The page of whoever runs a study: each reader's link and progress.

import { $, fill, get, h, say, when } from "./page.js";

async function copy(field) {
  field.select();
  await navigator.clipboard?.writeText(field.value); // absent without HTTPS, but on this machine
  say(navigator.clipboard ? "The link is copied." : "The link is selected: copy it with Ctrl+C.");
}

function line({ name, link, done, total, open, opens_at }, rounds) {
  const field = h("input", { readonly: true, value: link, size: 58, "aria-label": `Link of ${name}` });
  const begun = Object.values(done).some(Boolean);
  const [state, kind] = opens_at ? [`Washout until ${when(opens_at)}`, "warn"] : !open.length ? ["Finished", "good"] : [begun ? "Under way" : "Not begun", ""];
  return h("tr", {},
    h("th", {}, name),
    rounds.map((round) => h("td", { class: "progress" }, h("progress", { max: total[round], value: done[round] }), ` ${done[round]} of ${total[round]}`)),
    h("td", {}, h("span", { class: `badge ${kind}` }, state)),
    h("td", { class: "num" }, field, " ", h("button", { onclick: () => copy(field) }, "Copy")));
}

let shown;
async function refresh() {
  const study = await get("readers");
  if (shown === (shown = JSON.stringify(study))) return;
  const { total } = study.readers[0], rounds = Object.keys(total).filter((round) => total[round]);
  $("title").textContent = study.title;
  $("command").textContent = `uvea study report ${study.folder}`;
  fill($("readers"),
    h("thead", {}, h("tr", {}, ["reader", ...rounds, "state", "private link"].map((name) => h("th", {}, name)))),
    h("tbody", {}, study.readers.map((reader) => line(reader, rounds))));
}

setInterval(refresh, 5000);
await refresh();
