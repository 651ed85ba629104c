// Asking the server for one frame after another, with the orders that have been given meanwhile.

/** The least time from one request to the next, in ms: while the picture changes, while it does not, and after a failure. */
const [BUSY, IDLE, FAILED] = [25, 200, 1000];

/** @type {Order[]} */
let orders = [];
let wake = () => {};

/** @param {Order[]} given */
export function send(...given) {
  orders.push(...given);
  wake();
}

/**
 * Sends an order of which only the latest counts, such as a slider's.
 * @param {string} name
 * @param {unknown} value
 */
export function sendLatest(name, value) {
  orders = orders.filter((order) => typeof order === "string" || !(name in order));
  send({ [name]: value });
}

/**
 * @param {() => object} describe What the page wants, and what it has.
 * @param {(reply: Reply) => void} show
 * @param {() => void} fail
 */
export async function converse(describe, show, fail) {
  for (;;) {
    const began = performance.now();
    const body = JSON.stringify({ ...describe(), orders: orders.splice(0, 500) });
    const reply = await fetch("frame", { method: "POST", body })
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    if (reply) show(reply);
    else fail();
    const patience = !reply ? FAILED : reply.view ? BUSY : IDLE;
    await new Promise((resolve) => setTimeout(resolve, began + BUSY - performance.now()));
    if (patience > BUSY && orders.length === 0) {
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(wake, patience);
      });
    }
    // A tab that is out of sight gets no animation frames, and so costs the server nothing.
    if (document.hidden) await new Promise(requestAnimationFrame);
  }
}
