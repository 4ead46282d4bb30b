// Finds a learner or a question by an id that somebody typed or pasted.

import { get, pathTo, unlessMissing } from "./api.js";

const PADDING = /^[\s\u200b-\u200f\u202a-\u202e\u2060]+|[\s\u200b-\u200f\u202a-\u202e\u2060]+$/g;

/** Without the spaces and invisible marks that come along with a copied cell or word. */
export const tidy = (text) => text.replace(PADDING, "");

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

/** Whether `names` have every word that was typed, whatever their case or accents. */
export function matcher(typed) {
  const words = folded(tidy(typed)).split(/\s+/);
  return (...names) => words.every((word) => folded(names.join(" ")).includes(word));
}

/** Gives null if there is none. */
export const findLearner = (typed, signal) => find("users", typed, signal);
export const findQuestion = (typed, signal) => find("questions", typed, signal);

/** An id may really begin or end with a space, so the exact text goes first. */
async function find(collection, typed, signal) {
  for (const id of new Set([typed, tidy(typed)])) {
    const found = id && (await unlessMissing(get(pathTo(collection, id), {}, signal)));
    if (found) return found;
  }
  return null;
}
