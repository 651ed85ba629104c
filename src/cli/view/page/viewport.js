// The picture with its overlays, and what the pointer does in it.

import { decode, find, isPressed, penOf, press } from "./dom.js";
import { send, sendLatest } from "./link.js";

/**
 * Each ink's colour, the width of its lines and the radius of its dots.
 * @type {Record<string, [string, number, number]>}
 */
const INKS = {
  goal: ["#14d264", 2, 5],
  route: ["#c9a0ff", 3, 3.5],
  trail: ["#3d8bff", 2, 0],
  ray: ["#ff5a4650", 1, 0],
  return: ["#ff4a36", 0, 2],
  chunk: ["#ffb020c0", 1.5, 0],
  taken: ["#ff3d9a", 2.5, 0],
  contact: ["#ff9500", 2.5, 3.5],
  x: ["#ff4545", 1.5, 0],
  y: ["#35d04a", 1.5, 0],
  z: ["#4080ff", 1.5, 0],
  mass: ["#ffe14d", 0, 2.5],
  whole: ["#ffffff", 0, 5],
  grip: ["#ff3d9a", 3, 0],
};
/** The longest side of a picture that is asked for, in pixels. */
const LONGEST = 1920;

export class Viewport {
  #canvas = find("picture", HTMLCanvasElement);
  /** @type {{kind: "orbit" | "pan" | "push", way: number} | null} */
  #drag = null;
  #drawn = Promise.resolve();
  /** Of the picture that is asked for. */
  size = [960, 540];
  /** The worlds along a side of the grid. */
  side = 1;

  /** @param {() => void} onResize */
  constructor(onResize) {
    const canvas = this.#canvas;
    let timer = 0;
    // The server prepares for each size, so it is not told of those on the way.
    new ResizeObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        this.#measure();
        onResize();
      }, 150);
    }).observe(canvas);
    this.#measure();
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => this.#begin(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#end(event);
    const zoom = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      send({ zoom: Math.exp(-event.deltaY * (event.deltaMode ? 0.04 : 0.0015)) });
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
    const push = find("push");
    push.onclick = () => press(push, canvas.classList.toggle("pushing"));
  }

  #measure() {
    const sides = [this.#canvas.clientWidth, this.#canvas.clientHeight];
    this.size = sides.map((side) => Math.max(32, Math.round(side * Math.min(1, LONGEST / Math.max(...sides)))));
  }

  /** @param {PointerEvent} event */
  #pixel({ offsetX, offsetY }) {
    return [(offsetX * this.size[0]) / this.#canvas.clientWidth, (offsetY * this.size[1]) / this.#canvas.clientHeight];
  }

  /** @param {PointerEvent} event */
  #begin(event) {
    const pushes = event.ctrlKey || event.metaKey || (isPressed(find("push")) && event.button === 0);
    const kind = pushes ? "push" : event.button > 0 || event.shiftKey ? "pan" : "orbit";
    this.#drag = { kind, way: 0 };
    this.#canvas.setPointerCapture(event.pointerId);
    if (pushes) send({ grab: this.#pixel(event) });
  }

  /** @param {PointerEvent} event */
  #move(event) {
    if (!this.#drag) return;
    const movement = [event.movementX, event.movementY];
    this.#drag.way += Math.hypot(...movement);
    if (this.#drag.kind === "push") sendLatest("pull", this.#pixel(event));
    else send({ [this.#drag.kind]: movement.map((pixels) => pixels / this.#canvas.clientHeight) });
  }

  /** @param {PointerEvent} event */
  #end(event) {
    if (this.#drag?.kind === "push") send("release");
    if (this.#drag?.kind === "orbit" && this.#drag.way < 4 && this.side > 1) {
      const [column, row] = this.#pixel(event).map((place, axis) => Math.floor((this.side * place) / this.size[axis]));
      send({ choose: row * this.side + column });
    }
    this.#drag = null;
  }

  /**
   * Pictures are decoded while the next is on its way, and drawn in order.
   * @param {View} view
   * @param {boolean} isWhole Whether the picture keeps its shape, instead of filling the canvas.
   */
  show({ picture, layers }, isWhole) {
    const [size, decoded] = [this.size, picture ? createImageBitmap(new Blob([decode(picture)])) : null];
    this.#drawn = this.#drawn.then(async () => {
      const image = await decoded;
      const [pen, width, height] = penOf(this.#canvas);
      if (!image) return;
      const scale = Math.min(width / image.width, height / image.height);
      const [wide, high] = isWhole ? [scale * image.width, scale * image.height] : [width, height];
      pen.drawImage(image, (width - wide) / 2, (height - high) / 2, wide, high);
      image.close();
      pen.scale(width / size[0], height / size[1]);
      layers.forEach((layer) => draw(pen, layer));
    });
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Layer} layer
 */
function draw(pen, { ink, paths, dots }) {
  const [colour, lineWidth, radius] = INKS[ink];
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const path of paths) path.forEach(([x, y], at) => (at ? pen.lineTo(x, y) : pen.moveTo(x, y)));
  pen.stroke();
  pen.beginPath();
  for (const [[x, y]] of dots) {
    pen.moveTo(x, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
  pen.fill();
  Object.assign(pen, { strokeStyle: "#12151a", fillStyle: "#ffffff", lineWidth: 3, font: "11px system-ui, sans-serif" });
  for (const [[x, y], label] of dots.filter((dot) => dot[1])) {
    pen.strokeText(label, x + 8, y + 12);
    pen.fillText(label, x + 8, y + 12);
  }
}
