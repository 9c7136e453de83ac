// The list of results. Only the lines in view are fetched and drawn, so its length costs nothing.

import { $, fill, get, h } from "./page.js";

const LINE_PX = 54, BLOCK = 100;
export const BADGES = { accepted: "good", corrected: "good", rejected: "bad" };

export class List {
  position = -1;

  constructor(open) {
    this.open = open;
    $("list").addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
  }

  // The server keeps each listing's order, so that a line stays where it is once reviewed.
  async reload(id = "") {
    const query = new URLSearchParams({ search: $("search").value, review: $("filter").value, find: id });
    const asked = (this.asked = get(`listings?${query}`)), listing = await asked;
    if (asked !== this.asked) return null;
    Object.assign(this, listing, { blocks: new Map(), lines: new Map() });
    $("lines").style.height = `${this.length * LINE_PX}px`;
    await this.draw();
    return listing;
  }

  async line(position) {
    if (position < 0 || position >= this.length) return null;
    const start = position - position % BLOCK, { blocks, lines } = this;
    if (!blocks.has(start)) {
      const fetched = get(`listings/${this.listing}?start=${start}&count=${BLOCK}`);
      fetched.catch(() => blocks.delete(start));
      blocks.set(start, fetched.then((block) => block.forEach((line, at) => lines.set(start + at, line))));
    }
    await blocks.get(start);
    return lines.get(position);
  }

  update(changed) {
    for (const line of this.lines.values()) if (line.id === changed.id) Object.assign(line, changed);
    this.draw();
  }

  select(position) {
    const list = $("list"), top = position * LINE_PX;
    this.position = position;
    list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * LINE_PX - list.clientHeight), top - LINE_PX);
    this.draw();
  }

  async draw() {
    const { scrollTop, clientHeight } = $("list"), first = Math.floor(scrollTop / LINE_PX), turn = (this.turn = {});
    const lines = await Promise.all(Array.from({ length: Math.ceil(clientHeight / LINE_PX) + 1 }, (_, at) => this.line(first + at)));
    if (turn !== this.turn) return;
    fill($("lines"), lines.map((line, at) => {
      if (!line) return null;
      const position = first + at;
      const node = h("div", { class: "line", role: "option", "aria-selected": String(position === this.position), title: line.file, onmousedown: () => this.open(position) },
        h("b", { class: "clip" }, line.name),
        h("span", { class: `badge ${BADGES[line.review]}`, hidden: !line.review }, line.review),
        h("small", { class: line.doubt ? "clip doubt" : "clip" }, [line.doubt, line.summary].filter(Boolean).join(" · ")));
      node.style.top = `${position * LINE_PX}px`;
      return node;
    }));
  }
}
