// What every page needs: elements, requests, messages and keys. Text is only ever set as text.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return node;
}

export const h = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer, so nothing more was saved. Try again once it runs.");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const get = async (path) => (await request(path)).json();
export const picture = async (path) => createImageBitmap(await (await request(path)).blob());
export async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

const toast = h("div", { id: "toast", role: "alert", hidden: true, onclick: () => say() });
let toastTimer;
document.body.append(toast);

export function say(text, kind = "") {
  clearTimeout(toastTimer);
  Object.assign(toast, { textContent: text, className: kind, hidden: !text });
  if (kind !== "bad") toastTimer = setTimeout(() => (toast.hidden = true), 6000);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  say(event.reason.message, "bad");
});

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

// Each binding is [what help shows, what it does, {key: action}]. A key is as KeyboardEvent names it.
export function bindKeys(bindings) {
  const actions = Object.assign({ "?": () => help.showModal() }, ...bindings.map((binding) => binding[2]));
  const rows = bindings.map(([keys, does]) => [h("dt", {}, keys.split(" ").map((key) => h("kbd", {}, key))), h("dd", {}, does)]);
  const help = h("dialog", { class: "keys", onclick: () => help.close() }, h("h2", {}, "Keys"), h("dl", {}, rows));
  document.body.append(help);
  $("help").onclick = actions["?"];
  // A clicked button would keep the focus, and take the next Enter for itself.
  addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (document.querySelector("dialog[open]") || event.altKey) return;
    if (target.matches("input:not([type=range]), select")) return void (["Escape", "Enter"].includes(key) && target.blur());
    if (target.matches("button") ? ["Enter", " "].includes(key) : target.matches("input") && key.startsWith("Arrow")) return;
    const name = key.length === 1 ? key.toLowerCase() : (event.shiftKey ? "Shift+" : "") + key;
    const action = actions[(event.ctrlKey || event.metaKey ? "Ctrl+" : "") + name];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}
