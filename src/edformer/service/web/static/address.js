// What the page shows: the part of the address after #, and the state of controls and lists that goes with it.

import { queryOf } from "./api.js";

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (fields) => `#${queryOf(fields)}`;

let toRestore = {};

/** Records a choice made within a view, so that a reload, Back or a bookmark returns to it. */
export function remember(fields) {
  history.replaceState(history.state, "", linkTo({ ...address(), ...fields }));
}

/** The same for what a bookmark does not need, such as the page of a list. */
export function keep(name, value) {
  if (history.state?.[name] !== value) history.replaceState({ ...history.state, [name]: value }, "");
}

/** What was kept under the name when this view was left. It is given only once. */
export function restored(name) {
  const value = toRestore[name];
  delete toRestore[name];
  return value;
}

/** Puts each control that is marked `data-keep` back as it was in this entry of the browser's history. */
export function restoreControls() {
  toRestore = { ...history.state };
  for (const control of document.querySelectorAll("[data-keep]")) {
    control.value = restored(control.id) ?? control.defaultValue ?? (control.querySelector("[selected]") ?? control[0]).value;
  }
}

/** Opens the view afresh, even if it is the current one. A `message` is shown above it. */
export function visit(fields, message = "") {
  if (linkTo(fields) !== location.hash) history.pushState(null, "", linkTo(fields));
  dispatchEvent(new CustomEvent("visit", { detail: message }));
}

// A slider is kept only when it is let go, since browsers limit how often their history may change.
for (const control of document.querySelectorAll("[data-keep]")) {
  control.addEventListener(control.type === "range" ? "change" : "input", () => keep(control.id, control.value));
}
