// What is drawn over the picture, and how pointer and keys move it: outlines, spurs and the ruler.

import { fill, svg } from "./page.js";

const REACH_PX = 11; // on the screen
const HANDLES = 8; // round an outline
const SPREAD = 0.085; // the share of an outline that follows a dragged point

const plus = (a, b, times = 1) => [a[0] + times * b[0], a[1] + times * b[1]];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export function bounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}
export function middle(points) {
  const [left, top, right, bottom] = bounds(points);
  return [(left + right) / 2, (top + bottom) / 2];
}
const isOutline = (name) => name === "disc" || name === "cup";

export class Marks {
  items = {}; // lists of points: disc, cup; left, right (the spurs); ruler
  backdrop = []; // [class, points]: drawn, but not for moving
  held = null; // {name, index}; without an index, all of the item

  // `changed(name, ended)` is called at each move, and once more at the end of a drag.
  constructor(viewer, changed) {
    Object.assign(this, { viewer, changed });
    viewer.grab = (event) => this.grab(event);
    viewer.addEventListener("move", () => this.draw());
    viewer.stage.addEventListener("pointermove", (event) => viewer.stage.classList.toggle("near", Boolean(this.nearest(event))));
  }

  at(event) {
    return this.viewer.toImage(this.viewer.onStage(event));
  }

  nearest(event) {
    if (this.viewer.stage.classList.contains("bare")) return null;
    const at = this.at(event), reach = REACH_PX / this.viewer.scale;
    const grips = Object.entries(this.items).flatMap(([name, points]) => points.map((point, index) => {
      const gap = isOutline(name) ? distance(point, points.at(index - 1)) / 2 : 0; // so that all the line can be held
      return { name, index, away: distance(point, at), reach: Math.hypot(reach, gap) };
    }));
    if (this.items.disc) grips.push({ name: "disc", away: distance(middle(this.items.disc), at), reach });
    return grips.filter((grip) => grip.away <= grip.reach).sort((a, b) => a.away - b.away)[0];
  }

  grab(event) {
    const start = this.at(event);
    let grip = this.nearest(event);
    if (this.viewer.stage.classList.contains("marking") && grip?.name !== "ruler") {
      this.items.ruler = [start, start];
      grip = { name: "ruler", index: 1 };
    }
    if (!grip) return false;
    const { name } = grip, before = structuredClone(this.items), centre = middle(before[name]);
    this.held = { name, index: event.shiftKey || event.altKey ? undefined : grip.index };
    let moved = false;
    this.viewer.follow(event, (move) => {
      const now = this.at(move);
      if (!(moved ||= distance(now, start) * this.viewer.scale > 2)) return;
      this.items = structuredClone(before);
      if (event.altKey && grip.index !== undefined) this.resize(distance(now, centre) / distance(start, centre) || 1);
      else this.move(plus(now, start, -1));
    }, () => {
      this.held = null;
      this.draw();
      if (moved) this.changed(name, true);
    });
    this.draw();
    return true;
  }

  move(by) {
    const { name, index } = this.held, { length } = this.items[name];
    const share = (at) => {
      if (index === undefined || at === index) return 1;
      const apart = Math.abs(at - index) / length;
      return isOutline(name) ? Math.exp(-((Math.min(apart, 1 - apart) / SPREAD) ** 2) / 2) : 0;
    };
    for (const each of name === "disc" && index === undefined ? ["disc", "cup"] : [name]) {
      this.items[each] = this.items[each].map((point, at) => plus(point, by, share(at)));
    }
    this.draw();
    this.changed(name, false);
  }

  resize(factor) {
    const { name } = this.held, centre = middle(this.items[name]);
    this.items[name] = this.items[name].map((point) => plus(centre, plus(point, centre, -1), factor));
    this.draw();
    this.changed(name, false);
  }

  handles(name) {
    const { length } = this.items[name], count = Math.min(length, HANDLES);
    return length === 1 ? [] : Array.from({ length: count }, (_, at) => Math.floor(at * length / count));
  }

  // For the keyboard: all of an item first, and then each of its handles in turn.
  hold(name) {
    const order = [undefined, ...this.handles(name)];
    const next = this.held?.name === name ? order.indexOf(this.held.index) + 1 : 0;
    this.held = { name, index: order[next % order.length] };
    this.draw();
  }

  draw() {
    const unit = 1 / this.viewer.scale, { held } = this;
    const dot = ([cx, cy], isHeld) => svg("circle", { cx, cy, r: (isHeld ? 5 : 3.5) * unit, class: isHeld ? "handle held" : "handle" });
    const cross = ([x, y], from, to) => svg("path", {
      d: [[1, 0], [-1, 0], [0, 1], [0, -1]].map((way) => `M${plus([x, y], way, from * unit)}L${plus([x, y], way, to * unit)}`).join(""),
    });
    fill(this.viewer.layer,
      this.backdrop.map(([kind, points]) => svg(kind === "drawing" ? "polyline" : "polygon", { class: kind, points: points.join(" ") })),
      Object.entries(this.items).map(([name, points]) => {
        const whole = held?.name === name && held.index === undefined;
        if (points.length === 1) {
          const [[cx, cy]] = points; // an open sight, which hides nothing of the spur
          return svg("g", { class: "spur", "data-name": name }, svg("circle", { cx, cy, r: (held?.name === name ? 13 : 9) * unit }), cross(points[0], 4, 15));
        }
        return svg("g", { class: name, "data-name": name },
          svg(isOutline(name) ? "polygon" : "polyline", { points: points.join(" ") }),
          name === "disc" && cross(middle(points), 0, 5),
          this.handles(name).map((at) => dot(points[at], whole || (held?.name === name && held.index === at))));
      }));
  }
}
