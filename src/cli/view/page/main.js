// The page: its header, tools and timeline, and handing each reply on to its parts.

import { caption, figure, fill, find, isPressed, make, notify, press, write } from "./dom.js";
import { converse, send, sendLatest } from "./link.js";
import { Panels, cause } from "./panels.js";
import { Plots } from "./plots.js";
import { Viewport } from "./viewport.js";

/** @type {Record<string, string>} */
const OVERLAYS = {
  goals: "Goals",
  route: "Route",
  trail: "Trail",
  lidar: "Lidar",
  chunks: "Sampled chunks",
  contacts: "Contacts",
  collision: "Collision shapes",
  frames: "Frames",
  masses: "Masses",
};
/** How long the cause of an episode's end stays in view, in s of the worlds' time. */
const LINGER = 3;

const overlays = new Set(["goals", "route", "trail", "lidar"]);
const [plots, panels, viewport] = [new Plots(), new Panels(), new Viewport(redraw)];
const timeline = find("timeline", HTMLInputElement);
const [speed, grid, checkpoint] = ["speed", "grid", "checkpoint"].map((id) => find(id, HTMLSelectElement));

/** @type {About | null} */
let about = null;
/** @type {Reply | null} */
let latest = null;
let [tab, isStale] = ["", false];
/** @type {number[]} */
let arrivals = [];

function redraw() {
  isStale = true;
  send();
}

/** @param {string} name */
function openTab(name) {
  tab = name;
  for (const button of find("tabs").children) press(button, button.textContent === name);
  find("control").hidden = name !== "Control";
  find("episodes").hidden = name !== "Episodes";
  find("plots").hidden = name === "Control" || name === "Episodes";
  plots.choose(name);
  send();
}

/** @param {string} name */
function overlayButton(name) {
  const button = make("button", { ariaPressed: String(overlays.has(name)) }, OVERLAYS[name]);
  button.onclick = () => {
    if (!overlays.delete(name)) overlays.add(name);
    press(button, overlays.has(name));
    redraw();
  };
  return button;
}

/** @param {About} described */
function describe(described) {
  about = described;
  document.title = `${about.name} · Rollcage`;
  document.body.className = about.kind;
  write(find("name"), about.name);
  caption(find("kind"), about.kind);
  find("push").hidden = !about.pushes;
  fill(find("overlays"), about.overlays ?? [], overlayButton);
  fill(find("cameras"), about.cameras ?? [], (name) => make("figure", {}, make("img", { alt: name }), make("figcaption", {}, name)));
  plots.describe(about.plots);
  panels.describe(about);
  const groups = [...new Set(about.plots.map((plot) => plot.group))];
  const tabs = {
    model: ["Control", ...groups.filter((group) => group !== "Rewards")],
    dataset: [...groups, "Episodes"],
    scenario: [...groups, "Control", "Episodes"],
    run: [...groups, "Control", "Episodes"],
  }[about.kind];
  fill(find("tabs"), tabs, (name) => make("button", { onclick: () => openTab(name) }, name));
  openTab(tabs.includes(tab) ? tab : tabs[0]);
}

/**
 * @param {State} state
 * @param {About} about
 */
function showTime({ reel, episode, seconds, endings = [] }, { rate, chunk = 1 }) {
  if (!timeline.matches(":active")) Object.assign(timeline, { min: reel.first, max: reel.last, value: reel.cursor });
  write(find("clock"), `Episode ${episode} · ${seconds.toFixed(2)} s`);
  const marks = endings.map(([index, { success }]) => ({ success, at: ((100 * (index - reel.first)) / (reel.last - reel.first)).toFixed(1) }));
  fill(find("marks"), marks, ({ success, at }) => {
    const mark = make("i", { className: success ? "good" : "" });
    mark.style.left = `${at}%`;
    return mark;
  });
  const [index, ending] = endings.find(([index]) => index < reel.cursor + chunk && reel.cursor - index < LINGER * rate) ?? [];
  const when = (index ?? -1) < reel.cursor ? "Episode" : `With the next ${chunk > 1 ? "chunk" : "step"}, episode`;
  caption(find("ending"), ending && `${when} ${ending.episode} ${cause(ending)} after ${figure(ending.seconds)} s, with a return of ${figure(ending.reward)}.`);
  find("ending").className = ending?.success ? "good" : "bad";
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} value
 */
function choose(select, value) {
  if (select.value !== value && document.activeElement !== select) select.value = value;
}

/** @param {Reply} reply */
function show(reply) {
  const { view, state, progress } = (latest = reply);
  if (reply.about) describe(reply.about);
  caption(find("error"), reply.error);
  reply.notices.forEach((notice) => notify(notice.text, notice.is_error));
  write(find("play"), reply.paused ? "Play" : "Pause");
  write(find("progress"), progress ? `Training: ${progress.map((steps) => figure(steps / 1e6)).join(" of ")} M steps` : "");
  find("checkpoint-label").hidden = about?.kind !== "run";
  const names = new Set(["", ...reply.checkpoints, reply.checkpoint ?? ""]);
  fill(checkpoint, [...names], (value) => make("option", { value }, value || "newest"));
  choose(checkpoint, reply.checkpoint ?? "");
  choose(speed, String(reply.speed));

  const now = performance.now();
  arrivals = [...arrivals.filter((time) => now - time < 1000), now];
  write(find("rate"), reply.paused ? "" : `${arrivals.length} fps`);
  if (!about || !state) return;
  if (view) {
    viewport.show(view, about.kind === "dataset");
    find("cameras").querySelectorAll("img").forEach((image, at) => (image.src = `data:image/png;base64,${view.cameras[at]}`));
  }
  viewport.side = state.side ?? 1;
  choose(grid, String(viewport.side));
  press(find("follow"), state.follows);
  press(find("record"), state.recording);
  caption(find("instruction"), state.told ? `“${state.told}” · success still means “${state.asked}”` : state.asked && `“${state.asked}”`);
  showTime(state, about);
  plots.add(state.reel);
  panels.update(reply, state);
}

/** @type {Record<string, () => void>} */
const actions = {
  play: () => send({ pause: !latest?.paused }),
  step: () => send("step"),
  back: () => send({ pause: true }, { seek: Math.max(0, (latest?.state?.reel.cursor ?? 0) - 1) }),
  home: () => send("home"),
  follow: () => send({ follow: !isPressed(find("follow")) }),
  record: () => send({ record: !isPressed(find("record")) }),
};
for (const [id, action] of Object.entries(actions)) find(id).onclick = action;
speed.onchange = () => send({ speed: Number(speed.value) });
grid.onchange = () => send({ grid: Number(grid.value) });
checkpoint.onchange = () => send({ checkpoint: checkpoint.value || null });
timeline.oninput = () => {
  sendLatest("pause", true);
  sendLatest("seek", timeline.valueAsNumber);
};
// A control that was clicked would take the next press of the space bar, or stop following the server.
addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && target.blur());
addEventListener("click", ({ target, detail }) => detail > 0 && target instanceof Element && target.closest("button")?.blur());

/** @type {Record<string, string>} */
const SHORTCUTS = { Space: "play", ArrowRight: "step", ArrowLeft: "back" };
addEventListener("keyup", ({ code }) => panels.key(code, false));
addEventListener("keydown", (event) => {
  const target = event.target instanceof Element ? event.target : document.body;
  const isTyping = target.matches("input:not([type=range], [type=checkbox]), select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  panels.key(event.code, true);
  if (event.code in SHORTCUTS && !target.matches(event.code === "Space" ? "button, [type=checkbox]" : "input:not(#timeline)")) {
    event.preventDefault();
    actions[SHORTCUTS[event.code]]();
  }
});

function request() {
  const revision = isStale ? 0 : (latest?.revision ?? 0);
  isStale = false;
  return { size: viewport.size, overlays: [...overlays], edition: latest?.edition ?? 0, revision, rows: plots.held };
}

converse(request, show, () => caption(find("error"), "Rollcage does not answer. It has ended, or the tunnel is closed."));
