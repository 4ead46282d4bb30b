// The trial learner: the only one that the page writes to. This browser draws its id, so it is nobody else's.

import { learnerPath, request, unlessMissing } from "./api.js";

const STORED = "edformer-trial";

let unfinished = null; // the row of an answer that may be half recorded

export const isTrial = (learner) => learner === localStorage.getItem(STORED);

export function trialLearner() {
  if (!localStorage.getItem(STORED)) localStorage.setItem(STORED, `trial-${randomHex()}`);
  return localStorage.getItem(STORED);
}

/** Gives the prediction that was made. After a failure, answering the same question again completes it. */
export async function answerAsTrial(question, correct) {
  if (unfinished?.content_id !== question) unfinished = { content_id: question, row_id: randomHex() };
  const row = { ...unfinished, user_id: trialLearner() };
  const { predictions } = await request("POST", "predict", { rows: [row] });
  await request("POST", "feedback", { answers: [{ user_id: row.user_id, row_id: row.row_id, answered_correctly: correct }] });
  unfinished = null;
  return predictions[0].answered_correctly;
}

export async function eraseTrial() {
  await unlessMissing(request("DELETE", learnerPath(trialLearner())));
  localStorage.removeItem(STORED);
}

function randomHex() {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
