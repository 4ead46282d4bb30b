// How skills and questions are named and described, the same in every view.

import { count, percent } from "./elements.js";

export const STATUSES = { mastered: "Mastered", due: "Due", learning: "Learning", unseen: "Unseen" };

const LEAST_ANSWERS = 3, WEAK = 0.5;
export const STRUGGLING_RULE =
  `Learners who are weak in at least half of the skills in which they have ${LEAST_ANSWERS} answers or more. ` +
  `Weak means that both the share right and the chance are ${percent(WEAK)} or less.`;

export const STUCK_RULE = "at most 4 of their last 10 answers in it were right";

export const canJudge = ({ attempts }) => attempts >= LEAST_ANSWERS;

/** It takes the skill's own answers, so nobody is marked for what the model only infers. */
export const isWeak = (skill) =>
  skill.status === "learning" && canJudge(skill) && skill.correct <= WEAK * skill.attempts && skill.chance <= WEAK;

/** Nearly everybody has a weak skill or two. */
export const isStruggling = ({ weak, judged }) => weak.length > 0 && 2 * weak.length >= judged.length;

export const skillName = ({ id, name }) => name ?? (typeof id === "number" ? `Skill ${id}` : id);
export const questionName = ({ content_id: id, title }) => title ?? `Question ${id}`;
export const evidence = ({ correct, attempts }) => `${count(correct)} of ${count(attempts)} right`;
export const interval = ({ low, high }) => `${Math.round(100 * low)}–${percent(high)}`;
export const fromTo = ({ chance, change }) => `${percent(chance - change)} to ${percent(chance)}`;

/** A change of a chance. */
export function points(change) {
  const whole = Math.round(100 * change);
  return `${whole > 0 ? "+" : whole < 0 ? "−" : ""}${count(Math.abs(whole), "point")}`;
}

/** Null if there are no items. */
export const meanOf = (items, field) => (items.length ? items.reduce((sum, item) => sum + item[field], 0) / items.length : null);
export const inReadingOrder = new Intl.Collator("en", { numeric: true }).compare;

/** Gives a function from a skill's id to its name. */
export function skillNames(skills) {
  const names = new Map(skills.map((skill) => [String(skill.id), skillName(skill)]));
  return (id) => names.get(String(id)) ?? skillName({ id });
}
