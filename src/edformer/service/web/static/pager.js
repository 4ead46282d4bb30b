// Shows long lists a page at a time.

import { keep, restored } from "./address.js";
import { byId, count, html } from "./elements.js";

const renders = []; // of the lists that the page holds
let printing = false;

/** Paper has no buttons, so those lists are then shown whole. */
export const isPrinting = () => printing;

for (const type of ["beforeprint", "afterprint"]) {
  addEventListener(type, () => {
    printing = type === "beforeprint";
    for (const render of renders) render();
    if (printing) for (const more of document.querySelectorAll("button.more")) more.click();
  });
}

/** Two buttons, and where the reader is. `turn` gets -1 or 1. */
export class Pager {
  #box;
  #place = html("span", { class: "note", "aria-live": "polite" });
  #buttons;

  constructor(id, turn, labels = ["Previous", "Next"]) {
    this.#buttons = labels.map((label, at) => {
      const button = html("button", { type: "button" }, label);
      button.addEventListener("click", () => button.ariaDisabled === "true" || turn(at ? 1 : -1));
      return button;
    });
    this.#box = byId(id);
    this.#box.classList.add("pager");
    this.#box.append(this.#place, ...this.#buttons);
  }

  /** Items `start` up to `end`, counted from 0. `total` is null if it is not known. */
  show(noun, start, end, total, more = end < total) {
    this.#place.textContent = `${noun} ${count(start + 1)} to ${count(end)}${total === null ? "" : ` of ${count(total)}`}`;
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    this.#buttons[0].ariaDisabled = start === 0;
    this.#buttons[1].ariaDisabled = !more;
    this.#box.hidden = start === 0 && !more;
  }
}

/** For items that the page holds. `draw` gets those of one page. */
export class LocalPages {
  #id;
  #items = null;
  #start = 0;
  #size;
  #render;

  constructor(id, noun, size, draw) {
    this.#id = id;
    this.#size = size;
    const pager = new Pager(id, (step) => {
      keep(id, (this.#start += step * size));
      this.#render();
    });
    this.#render = () => {
      const page = this.#items.slice(this.#start, this.#start + size);
      pager.show(noun, this.#start, this.#start + page.length, this.#items.length);
      draw(printing ? this.#items : page);
    };
    renders.push(() => this.#items && !byId(id).closest(".view").hidden && this.#render());
  }

  /** Opens on the page that the reader left, or else on that of the first item that `reveal` accepts. */
  show(items, { keepPlace = false, reveal = () => true } = {}) {
    const start = restored(this.#id) ?? (keepPlace ? this.#start : Infinity);
    this.#items = items;
    this.#start = start < items.length ? start : this.#size * Math.floor(Math.max(0, items.findIndex(reveal)) / this.#size);
    if (history.state?.[this.#id] !== undefined) keep(this.#id, this.#start);
    this.#render();
  }
}

/** For a list that the service pages with cursors. `draw` gets the items of one page. */
export class RemotePages {
  #id;
  #read;
  #trail = []; // the cursor and the start of each page, up to the one after that shown
  #load;

  constructor(id, noun, panel, draw) {
    this.#id = id;
    const pager = new Pager(id, (step) => panel.ready && this.#load(this.#trail.slice(0, step > 0 ? undefined : -2), { keep: true }));
    this.#load = (trail, options) => {
      const { cursor, start } = trail.at(-1), read = this.#read;
      const show = ({ items, next }) => {
        keep(id, trail);
        this.#trail = [...trail, { cursor: next, start: start + items.length }];
        pager.show(noun, start, start + items.length, null, next !== null);
        draw(items);
      };
      panel.load((signal) => read(cursor, signal), show, options);
    };
  }

  /** `read(cursor, signal)` gives `items` and the `next` cursor. */
  show(read, options) {
    this.#read = read;
    this.#load(restored(this.#id) ?? [{ cursor: null, start: 0 }], options);
  }
}
