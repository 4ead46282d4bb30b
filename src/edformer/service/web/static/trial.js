// The trial learner: the only one that the page writes to. This browser draws its id, so it is nobody else's.

import { pathTo, request, unlessMissing } from "./api.js";
import { findLearner } from "./lookup.js";

const ID = "edformer-trial";
const ANSWERED = "edformer-trial-answered"; // the id, once the service has it: from then on, 404 means erased

export const isTrial = (learner) => learner === localStorage.getItem(ID);
export const hasAnswered = (learner) => learner === localStorage.getItem(ANSWERED);
export const markAnswered = (learner) => isTrial(learner) && localStorage.setItem(ANSWERED, learner);

/** Of any browser. */
export const looksLikeTrial = (learner) => /^trial-[0-9a-f]{16}$/.test(learner);

/** Gives this browser's trial learner, or a new one if there is none or it was erased. */
export async function startTrial(signal) {
  const stored = localStorage.getItem(ID);
  if (stored === null || (await isErased(stored, signal))) localStorage.setItem(ID, `trial-${randomHex()}`);
  return localStorage.getItem(ID);
}

/** Make it when the question is shown. However often it is then sent, the service records it once. */
export const trialEvent = (learner, question, timestamp) => ({ user_id: learner, row_id: randomHex(), content_id: question, timestamp });

/** Gives false, and records nothing, if the learner has been erased. */
export function answerAsTrial(event, correct) {
  return inTurn(async () => {
    if (await isErased(event.user_id)) return false;
    // Verbatim, since the chosen moment may be a week or a month ahead.
    await request("POST", "events", { events: [{ ...event, answered_correctly: correct }], trial: true, verbatim: true });
    markAnswered(event.user_id);
    return true;
  });
}

export function eraseTrial(learner) {
  return inTurn(async () => {
    await unlessMissing(request("DELETE", pathTo("users", learner)));
    if (isTrial(learner)) for (const key of [ID, ANSWERED]) localStorage.removeItem(key);
  });
}

/** Calls `action` with the id of a trial learner that another tab has erased. */
export function onErasedElsewhere(action) {
  addEventListener("storage", ({ key, oldValue }) => key === ID && oldValue && action(oldValue));
}

async function isErased(learner, signal) {
  return !isTrial(learner) || (hasAnswered(learner) && !(await findLearner(learner, signal)));
}

/** One write at a time across this browser's tabs. Only HTTPS and loopback pages have locks. */
const inTurn = (write) => navigator.locks?.request(ID, write) ?? write();

export function randomHex() {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
