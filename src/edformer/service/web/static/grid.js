// A class as a table of learners by skills, a page of each at a time.

import { keep, restored } from "./address.js";
import { byId, count, html, on, percent } from "./elements.js";
import { matcher } from "./lookup.js";
import { LocalPages, isPrinting } from "./pager.js";
import { STATUSES, evidence, interval, isWeak, meanOf, skillName } from "./wording.js";

const ROWS = 20, COLUMNS = 12, PRINTED_COLUMNS = 7;
const SIGNS = { mastered: "✓", due: "↻", weak: "!", stuck: "!!", learning: "" }; // so that colour is not the only cue
const NAMES = { ...STATUSES, weak: "Weak", stuck: "Stuck" };
const ORDERS = {
  id: () => 0, // as they come
  weak: (a, b) => b.weak.length - a.weak.length,
  mastered: (a, b) => b.mastered.length - a.mastered.length,
};

let view, rows = [], columns = [];
let sortedBy = null; // the id of a skill, which goes before the chosen order

const rowPages = new LocalPages("grid-rows", "Learners", ROWS, (page) => draw((rows = page), columns));
const columnPages = new LocalPages("grid-columns", "Skills", COLUMNS, (page) => draw(rows, (columns = page)));

export function showGrid(shown) {
  view = shown;
  sortedBy = restored("grid-skill") ?? null;
  listLearners();
  listSkills();
}

/** By a skill, the lowest chance comes first, and those who have not tried it last. */
function listLearners() {
  const chance = ({ skills }) => skills.get(sortedBy)?.chance ?? 2, order = ORDERS[byId("grid-order").value];
  keep("grid-skill", sortedBy);
  rowPages.show(view.learners.toSorted((a, b) => chance(a) - chance(b) || order(a, b)));
}

function listSkills() {
  const matches = matcher(byId("grid-filter").value), found = view.skills.filter((skill) => matches(skillName(skill), skill.id));
  columnPages.show(found);
  byId("grid-note").textContent = found.length ? "" : "No skill matches.";
}

/** Paper cannot scroll, so there the skills are spread over several tables. */
function draw(learners, skills) {
  const width = isPrinting() ? PRINTED_COLUMNS : COLUMNS;
  const parts = Array.from({ length: Math.ceil(skills.length / width) }, (_, at) => skills.slice(at * width, (at + 1) * width));
  byId("grid").replaceChildren(...parts.map((part) => table(learners, part)));
}

function table(learners, skills) {
  const line = (heading, cell) => html("tr", {}, heading, ...skills.map(cell));
  const side = (content) => html("th", { scope: "row" }, content);
  const total = (describe) => ({ tried }) => html("td", {}, tried.length ? describe(tried) : "–");
  const mastered = (tried) => `${count(tried.filter(({ status }) => status === "mastered").length)} of ${count(tried.length)}`;
  return html(
    "table",
    {},
    html("thead", {}, line(html("td"), heading)),
    html("tbody", {}, ...learners.map(({ id, skills: states }) => line(side(view.learnerLink(id)), (skill) => cell(states.get(skill.id))))),
    html(
      "tfoot",
      {},
      line(side("Mean of those who tried"), total((tried) => percent(meanOf(tried, "chance")))),
      line(side("Mastered"), total(mastered)),
    ),
  );
}

function heading(skill) {
  const button = html("button", { class: "choice id", title: "Sort the learners by this skill" }, skillName(skill));
  button.addEventListener("click", () => {
    sortedBy = sortedBy === skill.id ? null : skill.id;
    listLearners();
    byId("grid").querySelectorAll("thead button")[columns.indexOf(skill)].focus(); // the table is a new one
  });
  return html("th", { scope: "col", "aria-sort": sortedBy === skill.id ? "ascending" : "none" }, button);
}

function cell(state) {
  if (!state) return html("td", { class: "unseen", title: STATUSES.unseen, "aria-label": STATUSES.unseen }, "·");
  const kind = state.stuck ? "stuck" : isWeak(state) ? "weak" : state.status;
  const title = `${NAMES[kind]}: ${percent(state.chance)} (${interval(state)}), ${evidence(state)}`;
  return html("td", { class: kind, title, "aria-label": title }, `${SIGNS[kind]} ${percent(state.chance)}`.trim());
}

on("grid-order", "change", () => {
  sortedBy = null;
  listLearners();
});
on("grid-filter", "input", listSkills);
