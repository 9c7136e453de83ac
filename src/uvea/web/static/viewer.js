// A picture with zoom, pan and contrast, and a layer to draw on. Points are in the input's own pixels.

import { h, svg } from "./page.js";

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewer extends EventTarget {
  scale = 1;
  origin = [0, 0];
  box = [0, 0, 1, 1]; // what the picture spans: left, top, right, bottom
  framed = null; // what was last fitted, until the user moves the view

  constructor(root) {
    super();
    this.canvas = h("canvas");
    this.layer = svg("g");
    const greenOnly = svg("feColorMatrix", { values: "0 1.5 0 0 0  0 1.5 0 0 0  0 1.5 0 0 0  0 0 0 1 0" });
    const filter = svg("filter", { id: "red-free", "color-interpolation-filters": "sRGB" }, greenOnly);
    this.note = h("p", { class: "note" });
    this.stage = h("div", { class: "stage" }, this.canvas, svg("svg", {}, filter, this.layer), this.note);
    const slider = (name) => h("input", { type: "range", min: -1, max: 1.5, step: 0.05, value: 0, "aria-label": name, oninput: () => this.tone() });
    [this.brightness, this.contrast] = [slider("Brightness"), slider("Contrast")];
    this.redFree = h("button", { "aria-pressed": "false", title: "G", onclick: () => this.toggleRedFree() }, "Red-free");
    this.tools = h("div", { class: "tools" },
      h("button", { "aria-label": "Zoom out", onclick: () => this.zoom(0.8) }, "−"),
      h("button", { "aria-label": "Zoom in", onclick: () => this.zoom(1.25) }, "+"),
      h("button", { title: "F", onclick: () => this.fit() }, "Fit"),
      h("label", {}, "Brightness", this.brightness), h("label", {}, "Contrast", this.contrast), this.redFree);
    root.append(this.stage, this.tools);

    this.stage.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -120, 120) / 500), this.onStage(event));
    }, { passive: false });
    this.stage.addEventListener("pointerdown", (event) => {
      document.activeElement.blur();
      if (event.button === 0 && this.grab?.(event)) return;
      let last = this.onStage(event);
      this.follow(event, (move) => {
        const now = this.onStage(move);
        this.pan(now[0] - last[0], now[1] - last[1]);
        last = now;
      });
    });
    new ResizeObserver(() => this.framed && this.fit(this.framed)).observe(this.stage);
  }

  get keys() {
    const nudge = (slider, step) => () => { slider.stepUp(step); this.tone(); };
    const pan = (x, y) => () => this.pan(60 * x, 60 * y);
    return [
      ["+ −", "Zoom", { "+": () => this.zoom(1.25), "=": () => this.zoom(1.25), "-": () => this.zoom(0.8) }],
      ["Shift ←↑↓→", "Pan", { "Shift+ArrowLeft": pan(1, 0), "Shift+ArrowRight": pan(-1, 0), "Shift+ArrowUp": pan(0, 1), "Shift+ArrowDown": pan(0, -1) }],
      ["F", "Fit the whole picture", { f: () => this.fit() }],
      [", .", "Brightness", { ",": nudge(this.brightness, -2), ".": nudge(this.brightness, 2) }],
      ["[ ]", "Contrast", { "[": nudge(this.contrast, -2), "]": nudge(this.contrast, 2) }],
      ["G", "Red-free", { g: () => this.toggleRedFree() }],
      ["W", "Reset brightness and contrast", { w: () => { this.brightness.value = this.contrast.value = 0; this.tone(); } }],
    ];
  }

  show(bitmap, box = [0, 0, bitmap.width, bitmap.height]) {
    this.paint(bitmap, box);
    this.fit();
  }

  paint(bitmap, box) {
    Object.assign(this.canvas, { width: bitmap.width, height: bitmap.height, hidden: false });
    this.canvas.getContext("2d").drawImage(bitmap, 0, 0);
    this.note.textContent = "";
    this.box = box.map((edge) => edge - 0.5); // pixel centres are at whole numbers
    this.place(this.scale, this.origin, this.framed);
  }

  blank(note) {
    this.canvas.hidden = true;
    this.note.textContent = note;
    this.layer.replaceChildren();
  }

  fit(box = this.box) {
    const [left, top, right, bottom] = box, { clientWidth: width, clientHeight: height } = this.stage;
    const scale = Math.min(width / (right - left), height / (bottom - top)) || 1;
    this.place(scale, [(width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2], box);
  }

  zoom(factor, [x, y] = [this.stage.clientWidth / 2, this.stage.clientHeight / 2]) {
    const scale = clamp(this.scale * factor, 100 / (this.box[2] - this.box[0]), 64), by = scale / this.scale;
    this.place(scale, [x - by * (x - this.origin[0]), y - by * (y - this.origin[1])]);
  }

  pan(x, y) {
    this.place(this.scale, [this.origin[0] + x, this.origin[1] + y]);
  }

  place(scale, [x, y], framed = null) {
    Object.assign(this, { scale, origin: [x, y], framed });
    const [left, top, right, bottom] = this.box;
    const size = [scale * (right - left) / this.canvas.width, scale * (bottom - top) / this.canvas.height];
    this.canvas.style.transform = `translate(${x + scale * left}px, ${y + scale * top}px) scale(${size})`;
    this.layer.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.dispatchEvent(new Event("move"));
  }

  tone() {
    const green = this.redFree.ariaPressed === "true" ? "url(#red-free)" : "";
    this.canvas.style.filter = `${green} brightness(${2 ** this.brightness.value}) contrast(${2 ** this.contrast.value})`;
  }

  toggleRedFree() {
    this.redFree.ariaPressed = this.redFree.ariaPressed !== "true";
    this.tone();
  }

  onStage(event) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  toImage(onStage) {
    return onStage.map((value, axis) => (value - this.origin[axis]) / this.scale);
  }

  // Report the pointer's moves until it is released.
  follow(event, moved, released) {
    const stop = new AbortController(), options = { signal: stop.signal };
    this.following = true;
    this.stage.setPointerCapture(event.pointerId);
    this.stage.addEventListener("pointermove", moved, options);
    for (const type of ["pointerup", "pointercancel"]) {
      this.stage.addEventListener(type, () => { stop.abort(); this.following = false; released?.(); }, options);
    }
  }
}
