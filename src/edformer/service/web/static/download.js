// A class as a CSV file: a row for each learner, and a column for each skill that anyone has practised.

import { html, percent } from "./elements.js";
import { skillName } from "./wording.js";

// A spreadsheet would run what starts as a formula does, and would turn `007` or `1/2` into a number or a date.
const NOT_PLAIN_TEXT = /^['\t\r\n]|^[\s\0]*[=+\-@＝＋－＠]|^(?![1-9]\d{0,10}$|0$)[\d\s.,:/%eE+-]+$/;

const text = (cell) => `"${`${NOT_PLAIN_TEXT.test(cell) ? "'" : ""}${cell}`.replaceAll('"', '""')}"`;

export function download({ learners, skills }) {
  const practised = skills.filter(({ tried }) => tried.length), names = (states) => text(states.map(skillName).join("; "));
  const headings = ["Learner", "Stuck in", "Weak in", "Mastered", "Due", "Change in points", ...practised.map(skillName)];
  const rows = learners.map(({ id, stuck, weak, mastered, change, skills: states }) => [
    text(id),
    ...[stuck, weak, mastered, [...states.values()].filter(({ status }) => status === "due")].map(names),
    change === null ? "" : Math.round(100 * change),
    ...practised.map((skill) => (states.has(skill.id) ? percent(states.get(skill.id).chance) : "")),
  ]);
  // Excel reads a file as UTF-8 only if it begins with this mark.
  const file = new Blob(["\ufeff", ...[headings.map(text), ...rows].map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" });
  const anchor = html("a", { href: URL.createObjectURL(file), download: "class.csv" });
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}
