// The classes that the service keeps: choosing one, and saving or deleting what is shown.

import { scope } from "./access.js";
import { address, visit } from "./address.js";
import { Refusal, get, pathTo, request, unlessMissing } from "./api.js";
import { byId, count, on, onSinglePress } from "./elements.js";
import { askForKey } from "./key.js";
import { randomHex } from "./trial.js";

let shownIds = () => null;

/** `ids` gives the learners who are shown, or null while they are not all known. */
export const onSaving = (ids) => (shownIds = ids);

/** Lists the classes, and gives the one with this id, or null. A teacher has only these, so gets the first. */
export async function chooseClass(id, signal) {
  const { classes } = await get("classes", {}, signal), isTeacher = Boolean(scope()?.class_ids);
  id ??= isTeacher ? classes[0]?.class_id : undefined;
  const chosen = id === undefined ? null : await get(pathTo("classes", id), {}, signal);
  const options = classes.map((one) => new Option(`${one.name ?? one.class_id} (${count(one.size)})`, one.class_id, false, one.class_id === chosen?.class_id));
  byId("class-choice").replaceChildren(...(isTeacher ? [] : [new Option("None: choose learners by their ids", "")]), ...options);
  byId("class-choice").closest("label").hidden = !classes.length;
  byId("class-name").value = chosen?.name ?? "";
  byId("class-delete").hidden = !chosen;
  byId("class-saved").textContent = "";
  return chosen;
}

async function write(action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    byId("class-saved").textContent = `Nothing is confirmed. ${error.message}`;
    if (!scope() && [401, 403].includes(error.status)) askForKey(error);
  }
}

let newId; // it stays until it is used, so that saving again after a lost reply makes no second class

on("class-form", "submit", () =>
  write(async () => {
    const ids = shownIds(), name = byId("class-name").value.trim();
    if (!ids) throw new Refusal("A class can be saved once all of its learners are shown.");
    const id = address().class ?? `${scope()?.prefix ?? ""}${(newId ??= randomHex())}`;
    await request("PUT", pathTo("classes", id), { name, user_ids: ids });
    newId = undefined;
    visit({ view: "class", class: id }, `The class “${name}” is saved, with ${count(ids.length, "learner")}.`);
  }),
);
onSinglePress(byId("class-delete"), () =>
  confirm("Delete this class? Its learners and their answers stay.") &&
  write(async () => {
    await unlessMissing(request("DELETE", pathTo("classes", address().class)));
    visit({ view: "class" }, "The class was deleted.");
  }),
);
on("class-choice", "change", ({ target }) => visit({ view: "class", class: target.value }));
