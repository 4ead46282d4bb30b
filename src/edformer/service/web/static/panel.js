// A part of the page that is filled from the service. It shows that it waits, shows only the reply to its
// latest request, and after an outage asks again by itself.

import { Refusal } from "./api.js";
import { byId, html } from "./elements.js";
import { askForKey } from "./key.js";

/** How long a control must rest before its request is sent. */
export const SETTLE_MS = 250;
const FIRST_RETRY_MS = 1000, LAST_RETRY_MS = 8000;

const panels = [];
const outages = new Map(); // of each panel that waits for the service to come back, the cause

export class Panel {
  #box;
  #status = html("p", { class: "panel-status", role: "status" });
  #controller = new AbortController();
  #timer;

  constructor(id) {
    this.#box = byId(id);
    this.#box.classList.add("panel");
    this.#box.prepend(this.#status);
    panels.push(this);
  }

  static resetAll() {
    for (const panel of panels) panel.reset();
  }

  /** Drops the request that is under way, and hides what is shown. */
  reset() {
    this.#cancel();
    this.#show("waiting", "Loading…");
  }

  /**
   * Gives `draw` the result of `read(signal)`, unless another load has begun by then. What is shown is hidden
   * meanwhile, or with `keep` only dimmed: that is for more of the same, such as the next page.
   */
  load(read, draw, { keep = false, delay = 0 } = {}) {
    const shown = ["ready", "updating"].includes(this.#box.dataset.state);
    this.#cancel();
    this.#show(keep && shown ? "updating" : "waiting", "Loading…");
    const { signal } = this.#controller;
    const attempt = async (retryMs) => {
      try {
        const result = await read(signal);
        if (signal.aborted) return;
        this.#setOutage(null);
        this.#show("ready");
        draw(result);
      } catch (error) {
        if (signal.aborted) return;
        this.#setOutage(error.temporary ? error.message : null);
        if (error.temporary) {
          this.#show("waiting", "Waiting for the service…");
          this.#timer = setTimeout(attempt, retryMs, Math.min(2 * retryMs, LAST_RETRY_MS));
        } else this.#fail(error);
      }
    };
    this.#timer = setTimeout(attempt, delay, FIRST_RETRY_MS);
  }

  /** Says how far a long load has come. */
  report(text) {
    this.#status.textContent = text;
  }

  get ready() {
    return this.#box.dataset.state === "ready";
  }

  #fail(error) {
    this.#show("failed", error.status === 401 ? "This needs a key, or a new link." : error.message);
    if (error.status === 401) askForKey(error);
    if (!(error instanceof Refusal)) throw error;
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#controller.abort();
    this.#controller = new AbortController();
    this.#setOutage(null);
  }

  #show(state, text = "") {
    this.#box.dataset.state = state;
    this.#box.ariaBusy = state === "waiting" || state === "updating";
    this.report(text);
  }

  #setOutage(cause) {
    if (cause) outages.set(this, cause);
    else outages.delete(this);
    const [first] = outages.values(), text = first ? `${first} The page keeps trying.` : "";
    if (byId("outage").textContent !== text) byId("outage").textContent = text; // a screen reader says each change
  }
}
