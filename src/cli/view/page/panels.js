// The panels Control and Episodes, and the keys that steer.

import { caption, figure, fill, find, make, notify, press, write } from "./dom.js";
import { send, sendLatest } from "./link.js";

/** @type {Record<string, string>} */
const DRIVERS = { policy: "Policy", expert: "Expert", hand: "Me" };
/** The keys that go up and down each of the three axes. */
const AXES = [["KeyW", "KeyS"], ["KeyA", "KeyD"], ["KeyQ", "KeyE"]];
const KEYS = {
  twist: "W and S ask for a speed forward, A and D sideways, and Q and E a turn.",
  goal: "W and S move the goal along x, A and D along y, and Q and E up and down.",
  hand: "While you drive, W, A, S and D steer a car or a rover. With Q and E, they move a tool.",
};
/** The orders that leave a policy to itself, as an evaluation does. */
const UNTOUCHED = [{ steer: null }, { instruct: null }, { drive: "policy" }];

const input = (/** @type {string} */ id) => find(id, HTMLInputElement);

/**
 * @param {string} id
 * @param {() => void} action
 */
function onSubmit(id, action) {
  find(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

/**
 * @param {Span} span
 * @param {[number, number]} range
 * @param {(value: number) => void} onMove
 */
function slider({ name }, [min, max], onMove) {
  const knob = make("input", { type: "range", min: String(min), max: String(max), step: String((max - min) / 200) });
  knob.oninput = () => onMove(knob.valueAsNumber);
  return make("label", { title: name }, make("span", {}, name), knob, make("output"));
}

/**
 * @param {string} id
 * @param {number[]} values
 * @param {(value: number, at: number) => string} say
 */
function setSliders(id, values, say) {
  values.forEach((value, at) => {
    const [, knob, output] = find(id).children[at].children;
    if (knob instanceof HTMLInputElement && !knob.matches(":active")) knob.value = String(value);
    if (output instanceof HTMLElement) write(output, say(value, at));
  });
}

/** @param {Ending} ending */
export function cause({ success, reasons }) {
  return `${success ? "succeeded" : "failed"} (${reasons.join(", ").replaceAll("_", " ")})`;
}

/**
 * @param {[string, string]} texts
 * @param {string} className
 * @param {Order[]} orders
 */
function item(texts, className, ...orders) {
  return make("button", { className, onclick: () => send(...orders) }, ...texts.map((text) => make("span", {}, text)));
}

/**
 * @param {Ending} ending
 * @param {Order[]} orders
 */
function episodeItem(ending, ...orders) {
  const figures = `${figure(ending.seconds)} s, return ${figure(ending.reward)}`;
  return item([`${ending.episode}: ${cause(ending)}`, figures], ending.success ? "good" : "bad", ...orders);
}

export class Panels {
  /** @type {About | null} */
  #about = null;
  /** @type {Set<string>} */
  #held = new Set();

  constructor() {
    onSubmit("instruct", () => send({ instruct: input("sentence").value.trim() || null }));
    onSubmit("jump", () => send({ episode: Math.min(input("number").valueAsNumber, 1e9) }));
    onSubmit("set", () => {
      try {
        send({ set: [input("key").value.trim(), JSON.parse(input("value").value)] });
      } catch {
        notify("Give a number such as 0.5, or an array such as [0.4, 1.2].", true);
      }
    });
    input("key").oninput = () => {
      const value = this.#about?.parameters?.[input("key").value];
      if (value !== undefined) input("value").value = JSON.stringify(value);
    };
    input("steer").onchange = () => send({ steer: input("steer").checked ? [0, 0, 0] : null });
    input("stop").onchange = () => send({ stop_at_end: input("stop").checked });
    find("save").onclick = () => send("save_correction");
    find("evaluate").onclick = () => send("evaluate");
    addEventListener("blur", () => [...this.#held].forEach((code) => this.key(code, false)));
  }

  /**
   * @param {string} code
   * @param {boolean} isDown
   */
  key(code, isDown) {
    if (!AXES.flat().includes(code) || this.#held.has(code) === isDown) return;
    this.#held[isDown ? "add" : "delete"](code);
    sendLatest("steer", AXES.map(([up, down]) => Number(this.#held.has(up)) - Number(this.#held.has(down))));
  }

  /** @param {About} about */
  describe(about) {
    this.#about = about;
    const { drivers = [], joints = [], outputs = [] } = about;
    find("instruct-part").hidden = !about.reads;
    find("save").hidden = !about.corrects;
    find("steer-label").hidden = about.steers !== "twist";
    find("joints-part").hidden = joints.length === 0;
    find("worst-part").hidden = !drivers.includes("policy");
    find("diverged-part").hidden = about.diverged.length === 0;
    write(find("keys"), about.steers === "twist" ? KEYS.twist : `${about.steers ? KEYS.goal : ""} ${KEYS.hand}`);
    caption(find("count"), about.episodes ? `The dataset has ${about.episodes}, from 0.` : "");
    fill(find("drivers"), drivers, (value) => make("button", { value, onclick: () => send({ drive: value }) }, DRIVERS[value]));
    fill(find("outputs"), outputs, (span, at) => slider(span, [-1, 1], (value) => sendLatest("output", [at, value])));
    fill(find("joints"), joints, (span, at) => slider(span, [span.low, span.high], (value) => sendLatest("joint", [at, value])));
    fill(find("parameters"), Object.keys(about.parameters ?? {}), (value) => make("option", { value }));
    fill(find("changes"), Object.entries(about.changes), ([key, value]) =>
      item([`${key} = ${JSON.stringify(value)}`, "Undo"], "", { set: [key, null] }));
    fill(find("diverged"), about.diverged, ({ world, count, step }, at) =>
      item([`World ${world}, at step ${step}`, `${count} in all`], "bad", { revisit: at }));
    fill(find("warnings"), about.warnings ?? [], (warning) => make("p", {}, `Warning: ${warning}`));
  }

  /**
   * @param {Reply} reply
   * @param {State} state
   */
  update({ evaluating, evaluated, outdated }, state) {
    const { joints = [], outputs = [] } = this.#about ?? {};
    if (!find("control").hidden) {
      for (const button of find("drivers").querySelectorAll("button")) press(button, button.value === state.driver);
      find("outputs").hidden = state.driver !== "hand";
      input("steer").checked = state.steered ?? false;
      setSliders("joints", state.joints ?? [], (value, at) => `${figure(Math.round(1e3 * value) / 1e3)} ${joints[at].unit}`);
      setSliders("outputs", state.outputs ?? [], (value, at) => {
        const { low, high, unit } = outputs[at];
        return `${figure(Math.round(1e4 * (low + ((value + 1) * (high - low)) / 2)) / 1e4)} ${unit === "1" ? "" : unit}`;
      });
    }
    input("stop").checked = state.stops_at_end ?? false;
    find("evaluate", HTMLButtonElement).disabled = evaluating;
    write(find("evaluated"), evaluating ? "Evaluating…" : evaluated ? `Success ${evaluated.success}` : "");
    find("outdated").hidden = !(evaluated && outdated);
    fill(find("worst"), evaluated?.worst ?? [], (ending) =>
      episodeItem(ending, ...UNTOUCHED, { episode: ending.episode }, { stop_at_end: true }, { pause: false }));
    fill(find("endings"), state.endings ?? [], ([index, ending]) => episodeItem(ending, { pause: true }, { seek: index }));
  }
}
