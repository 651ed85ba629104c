// Plots of the latest rows of the timeline.

import { decode, figure, find, make, penOf, write } from "./dom.js";

const COLOURS = ["#4c9aff", "#ff9f43", "#3ecf8e", "#ff6b9d", "#b08cff", "#f5d94e", "#47d1e0", "#c7cfdb"];
/** Between drawings while the rows run on, in ms. */
const INTERVAL = 80;

export class Plots {
  /** @type {{plot: Plot, first: number, element: HTMLElement, canvas: HTMLCanvasElement, output: HTMLElement}[]} */
  #panels = [];
  /** @type {Float32Array[]} */
  #rows = [];
  #width = 0;
  #window = 1;
  #isDue = false;
  /** The branch and the end of the rows that it has. */
  held = [0, 0];

  constructor() {
    new ResizeObserver(() => this.#schedule()).observe(find("plots"));
    find("plots").onscroll = () => this.#schedule();
  }

  /** @param {Plot[]} plots */
  describe(plots) {
    this.#width = 0;
    this.#panels = plots.map((plot) => {
      const [first, canvas, output] = [this.#width, make("canvas"), make("output")];
      const title = make("figcaption", {}, make("span", {}, plot.name), output);
      this.#width += plot.size;
      return { plot, first, canvas, output, element: make("figure", { className: plot.size > 1 ? "many" : "" }, title, canvas) };
    });
  }

  /** @param {string} group */
  choose(group) {
    find("plots").replaceChildren(...this.#panels.filter(({ plot }) => plot.group === group).map(({ element }) => element));
    this.#schedule();
  }

  /** @param {Reel} reel */
  add(reel) {
    const values = new Float32Array(decode(reel.rows).buffer);
    const rows = reel.follows ? this.#rows : [];
    for (let first = 0; first < values.length; first += this.#width) rows.push(values.slice(first, first + this.#width));
    [this.#rows, this.#window, this.held] = [rows.slice(-reel.window), reel.window, [reel.branch, reel.cursor + 1]];
    if (values.length > 0) this.#schedule();
  }

  #schedule() {
    if (this.#isDue) return;
    this.#isDue = true;
    setTimeout(() => {
      this.#isDue = false;
      const inSight = this.#panels.filter(({ element }) => {
        const { top, bottom } = element.getBoundingClientRect();
        return bottom > 0 && top < innerHeight;
      });
      for (const { plot, first, canvas, output } of inSight) write(output, this.#draw(plot, first, canvas));
    }, INTERVAL);
  }

  /**
   * Returns what to say of the latest values.
   * @param {Plot} plot
   * @param {number} first
   * @param {HTMLCanvasElement} canvas
   */
  #draw({ size, unit }, first, canvas) {
    const [rows, [pen, width, height]] = [this.#rows, penOf(canvas)];
    let [low, high] = [Infinity, -Infinity];
    for (const row of rows) {
      for (let at = first; at < first + size; at++) {
        if (Number.isFinite(row[at])) [low, high] = [Math.min(low, row[at]), Math.max(high, row[at])];
      }
    }
    const across = (/** @type {number} */ step) => width - ((rows.length - 1 - step) * (width - 46)) / this.#window;
    const down = (/** @type {number} */ value) => 4 + (height - 8) * (high > low ? (high - value) / (high - low) : 0.5);
    pen.fillStyle = "#323a46";
    if (low < 0 && high > 0) pen.fillRect(46, down(0), width, 1);
    for (let line = 0; line < size; line++) {
      pen.beginPath();
      rows.forEach((row, step) => pen.lineTo(across(step), down(row[first + line])));
      Object.assign(pen, { strokeStyle: COLOURS[line % COLOURS.length], lineWidth: 1 }).stroke();
    }
    Object.assign(pen, { fillStyle: "#97a1b0", font: "9px system-ui, sans-serif" });
    if (high > low) {
      pen.fillText(figure(high), 4, 11);
      pen.fillText(figure(low), 4, height - 4);
    }
    const latest = [...(rows.at(-1)?.slice(first, first + size) ?? [])];
    const text = size > 3 ? `${figure(Math.min(...latest))} to ${figure(Math.max(...latest))}` : latest.map(figure).join(", ");
    return `${text} ${unit}`.trim();
  }
}
