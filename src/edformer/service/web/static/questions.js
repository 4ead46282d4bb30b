// The catalogue: its skills, and the questions of all of them or of one.

import { keep, remember } from "./address.js";
import { get } from "./api.js";
import { badge, bar, byId, count, html, note, on, revealUnlessBeside, row, some } from "./elements.js";
import { findQuestion, matcher, tidy } from "./lookup.js";
import { LocalPages, RemotePages } from "./pager.js";
import { Panel, SETTLE_MS } from "./panel.js";
import { questionName, skillName, skillNames } from "./wording.js";

const SKILLS = 12, QUESTIONS = 15; // on a page

const search = byId("question-search");
const panel = new Panel("catalogue-panel");
const skillPages = new LocalPages("catalogue-pager", "Skills", SKILLS, (page) => byId("catalogue").replaceChildren(...page.map(skillRow)));
const questionPages = new RemotePages("questions-pager", "Questions", new Panel("questions-panel"), draw);

let skills = [], nameOf, chosen = null;

export function openQuestions({ skill }) {
  panel.load((signal) => get("skills", {}, signal), (catalogue) => {
    skills = catalogue.skills;
    nameOf = skillNames(skills);
    choose(skill ?? null);
    listSkills({ reveal: ({ id }) => String(id) === chosen });
  });
}

/** `skill` is an id as text, or null for all. */
function choose(skill, options) {
  const typed = search.value, order = byId("question-order").value;
  chosen = skill;
  remember({ skill });
  for (const button of byId("catalogue").querySelectorAll("button")) button.ariaPressed = button.dataset.skill === skill;
  byId("questions-title").textContent = skill === null ? "All questions" : nameOf(skill);
  byId("all-questions").hidden = skill === null;
  const read = async (cursor, signal) => {
    const { questions, next } = await get("questions", { skill, search: tidy(typed), order, limit: QUESTIONS, cursor }, signal);
    const exact = cursor === null && skill === null && tidy(typed) && (await findQuestion(typed, signal).catch(() => null));
    return { items: exact ? [exact, ...questions.filter((one) => one.content_id !== exact.content_id)] : questions, next };
  };
  questionPages.show(read, options);
}

function listSkills(options) {
  const matches = matcher(byId("catalogue-filter").value), found = skills.filter((skill) => matches(skillName(skill), skill.id));
  skillPages.show(found, options);
  byId("catalogue-note").textContent = found.length ? "" : "No skill matches.";
}

function skillRow(skill) {
  const id = String(skill.id);
  const button = html("button", { class: "choice id", "data-skill": id, "aria-pressed": id === chosen }, skillName(skill));
  button.addEventListener("click", () => {
    keep(search.id, (search.value = ""));
    choose(id === chosen ? null : id);
    revealUnlessBeside(byId("questions-title").closest(".card"), button);
  });
  const needs = skill.requires.length ? [" · needs ", ...some(skill.requires, nameOf)] : [];
  return html("li", {}, html("div", { class: "what" }, button, note(count(skill.questions, "question"), ...needs)));
}

function draw(questions) {
  byId("questions").replaceChildren(...questions.map(questionRow));
  byId("questions-table").hidden = !questions.length;
  const id = tidy(search.value);
  byId("questions-note").textContent = questions.length ? "" : id ? `No question has the id “${id}”, or that in its title.` : "There are no questions here.";
}

function questionRow(question) {
  const { content_id: id, title, part, tags, retired, answers, difficulty } = question;
  const facts = [title === null ? "" : `id ${id}`, part === null ? "" : `part ${part}`, tags.map(nameOf).join(", ")];
  const name = html("span", {}, html("span", { class: "id title" }, questionName(question)), retired ? badge("unseen", "Retired") : "");
  return row(html("div", { class: "what" }, name, note(facts.filter(Boolean).join(" · "))), count(answers), bar(difficulty));
}

on("catalogue-filter", "input", () => listSkills());
on("question-search", "input", () => choose(null, { delay: SETTLE_MS }));
on("question-order", "change", () => choose(chosen));
on("all-questions", "click", () => {
  choose(null);
  search.focus();
});
