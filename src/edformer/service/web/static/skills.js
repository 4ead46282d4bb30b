// A learner's skills: the status of each, the answers that it rests on, and how sure the chance is.

import { get, pathTo } from "./api.js";
import { badge, byId, count, html, note, on, percent, revealUnlessBeside, some } from "./elements.js";
import { matcher } from "./lookup.js";
import { LocalPages } from "./pager.js";
import { Panel } from "./panel.js";
import { day } from "./time.js";
import { STATUSES, STUCK_RULE, evidence, inReadingOrder, interval, skillName, skillNames } from "./wording.js";

const PAGE = 8; // skills
const ORDERS = {
  urgent: (a, b) => b.stuck - a.stuck || a.chance - b.chance,
  strongest: (a, b) => b.low - a.low,
  practised: (a, b) => b.attempts - a.attempts,
  name: (a, b) => inReadingOrder(skillName(a), skillName(b)),
};

const panel = new Panel("skills-panel");
const practised = new LocalPages("skills-pager", "Skills", PAGE, (page) => fill("skills", page.map(practisedRow)));
const unseen = new LocalPages("unseen-pager", "Skills", PAGE, (page) => fill("unseen", page.map(unseenRow)));

let view, states = [], nameOf, missingFor;

export function loadSkills(shown, options) {
  view = shown;
  const { learner, knows, catalogue, moment } = shown;
  const read = async (signal) =>
    knows
      ? (await get(`${pathTo("users", learner)}/skills`, { at: moment.at }, signal)).skills
      : catalogue.skills.map((skill) => ({ ...skill, status: "unseen" }));
  const draw = (skills) => {
    const mastered = new Set(skills.filter(({ status }) => ["mastered", "due"].includes(status)).map(({ id }) => id));
    const requirements = new Map(catalogue.skills.map(({ id, requires }) => [id, requires]));
    states = skills;
    nameOf = skillNames(skills);
    missingFor = (id) => (requirements.get(id) ?? []).filter((required) => !mastered.has(required));
    if (!options?.keep) {
      const untried = skills.filter(({ status }) => status === "unseen");
      byId("unseen-skills").open = untried.length === skills.length || untried.some(isChosen);
    }
    byId("skills-key").textContent =
      "The dot is the chance of getting a typical question right, and the band should hold the true chance 8 times in 10. " +
      `A skill is mastered when its own answers put it clearly above ${percent(catalogue.mastery)} (the line), and is due when ` +
      `time has taken it below. A learner is stuck in a skill if ${STUCK_RULE}.`;
    showTally();
    list({ keepPlace: options?.keep, reveal: isChosen });
  };
  panel.load(read, draw, options);
}

export function markChosenSkill(shown) {
  view = shown;
  for (const button of byId("skills-panel").querySelectorAll("[data-skill]")) button.ariaPressed = isChosen({ id: button.dataset.skill });
}

const isChosen = ({ id }) => view.skill !== null && String(view.skill.id) === String(id);
const fill = (id, rows) => byId(id).replaceChildren(...rows);

function showTally() {
  const total = (status) => count(states.filter((skill) => skill.status === status).length);
  fill("tally", Object.keys(STATUSES).map((status) => html("li", {}, badge(status, `${total(status)} ${status}`))));
}

function list(options) {
  const matches = matcher(byId("skill-filter").value);
  const found = states.filter((skill) => matches(skillName(skill), skill.id));
  const tried = found.filter(({ status }) => status !== "unseen").sort(ORDERS[byId("skill-order").value]);
  const untried = found.filter(({ status }) => status === "unseen").sort((a, b) => missingFor(a.id).length - missingFor(b.id).length);
  practised.show(tried, options);
  unseen.show(untried, options);
  byId("skills-key").hidden = !tried.length;
  const none = found.length < states.length ? "No practised skill matches." : "No skill has an answer yet.";
  byId("skills-note").textContent = tried.length ? "" : none;
  byId("unseen-skills").hidden = !untried.length;
  byId("unseen-title").textContent = `${count(untried.length, "unseen skill")}, with no answers to judge by`;
}

function chooser(skill) {
  const button = html("button", { class: "choice id", "data-skill": skill.id, "aria-pressed": isChosen(skill) }, skillName(skill));
  button.addEventListener("click", () => {
    view.choose(isChosen(skill) ? null : skill);
    if (view.skill) revealUnlessBeside(byId("next"), button);
  });
  return button;
}

function practisedRow(skill) {
  const facts = [evidence(skill)];
  if (skill.status === "learning" && skill.chance >= view.catalogue.mastery) facts.push("not yet enough to be sure");
  if (skill.last_time !== null) facts.push(`last ${day(skill.last_time)}`);
  if (skill.due !== null) facts.push(`${skill.status === "due" ? "due since" : "due"} ${day(skill.due)}`);
  const figures = [html("b", { class: "chance" }, percent(skill.chance)), html("span", { class: "note interval" }, interval(skill))];
  return html(
    "li",
    {},
    html("div", { class: "what" }, chooser(skill), html("span", { class: "note evidence" }, facts.join(" · "))),
    skill.stuck ? badge("stuck", "Stuck") : badge(skill.status, STATUSES[skill.status]),
    range(skill),
    html("div", { class: "figure" }, ...figures),
  );
}

function unseenRow(skill) {
  const missing = missingFor(skill.id);
  return html("li", {}, html("div", { class: "what" }, chooser(skill), missing.length ? note("First needs ", ...some(missing, nameOf)) : ""));
}

function range({ status, chance, low, high }) {
  const part = (kind, from, to = from) => {
    const element = html("span", { class: kind });
    Object.assign(element.style, { left: `${100 * from}%`, right: `${100 * (1 - to)}%` });
    return element;
  };
  return html("span", { class: `range ${status}` }, part("band", low, high), part("threshold", view.catalogue.mastery), part("dot", chance));
}

on("skill-filter", "input", () => list());
on("skill-order", "change", () => list());
