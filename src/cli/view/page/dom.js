// Making and changing elements. Text is only ever set as text.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [kind]
 * @returns {T}
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page has no ${id}`);
  return /** @type {T} */ (element);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * Leaves a text alone that is right already, so that it can be selected.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * The same for an element that is hidden while it has no text.
 * @param {HTMLElement} element
 * @param {string | null | undefined} text
 */
export function caption(element, text) {
  element.hidden = !text;
  write(element, text ?? "");
}

/** @type {WeakMap<HTMLElement, string>} */
const sources = new WeakMap();

/**
 * Gives an element a child for each item, unless it was made from the same items.
 * @template T
 * @param {HTMLElement} element
 * @param {T[]} items
 * @param {(item: T, at: number) => Node} child
 */
export function fill(element, items, child) {
  const source = JSON.stringify(items);
  if (sources.get(element) !== source) element.replaceChildren(...items.map(child));
  sources.set(element, source);
}

/** @param {Element} button */
export function isPressed(button) {
  return button.ariaPressed === "true";
}

/**
 * @param {Element} button
 * @param {boolean | undefined} state
 */
export function press(button, state) {
  if (button.ariaPressed !== String(state ?? false)) button.ariaPressed = String(state ?? false);
}

/**
 * A number to three digits.
 * @param {number | null} value
 */
export function figure(value) {
  if (value === null || !Number.isFinite(value)) return "not finite";
  const isUsual = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  const text = isUsual ? String(Number(value.toPrecision(Math.abs(value) < 1e3 ? 3 : 6))) : value.toExponential(1);
  return text.replaceAll("-", "−");
}

/** @param {string} base64 */
export function decode(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

/**
 * A canvas's pen, which draws in the page's pixels, and its size in those.
 * @param {HTMLCanvasElement} canvas
 * @returns {[CanvasRenderingContext2D, number, number]}
 */
export function penOf(canvas) {
  const { clientWidth, clientHeight } = canvas;
  const [width, height] = [Math.round(clientWidth * devicePixelRatio), Math.round(clientHeight * devicePixelRatio)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, clientWidth, clientHeight);
  return [pen, clientWidth, clientHeight];
}

/**
 * @param {string} text
 * @param {boolean} isError
 */
export function notify(text, isError) {
  const [notices, notice] = [find("notices"), make("p", { className: isError ? "bad" : "good" }, text)];
  notices.replaceChildren(...[...notices.children].slice(-2), notice);
  setTimeout(() => notice.remove(), 8000);
}
