// A class's view. It reads the learners, and tells each card what to show.

import { scope } from "./access.js";
import { address, linkTo, remember } from "./address.js";
import { get } from "./api.js";
import { download } from "./download.js";
import { byId, count, link, on, some } from "./elements.js";
import { showFindings } from "./findings.js";
import { showForecast } from "./forecast.js";
import { showGrid } from "./grid.js";
import { tidy } from "./lookup.js";
import { Panel, SETTLE_MS } from "./panel.js";
import { Roster } from "./roster.js";
import { chooseClass, onSaving } from "./stored.js";
import { classMoments, isDate, offerMoments } from "./time.js";
import { canJudge, inReadingOrder, isWeak, meanOf } from "./wording.js";

const panel = new Panel("class-panel");

let shown; // the `roster`, the `catalogue` and the `moment`, and once they are drawn the `learners` and `skills`
let stored; // the saved class that is open, null for none, or undefined until that is known

export function openClass({ prefix = "", ids = "" }) {
  byId("class-prefix").value = prefix;
  byId("class-ids").value = ids;
  byId("class-list").open = ids !== "";
  byId("class-list").hidden = byId("class-prefix").closest("label").hidden = Boolean(scope()?.class_ids);
  byId("class-list-title").textContent = address().class ? "Edit this class" : "Or paste a list of ids, and save a class";
  stored = undefined;
  load();
}

function load(options) {
  let begun;
  const read = async (signal) => {
    if (stored === undefined) {
      const chosen = await chooseClass(address().class, signal);
      signal.throwIfAborted();
      if ((stored = chosen)) byId("class-ids").value = stored.user_ids.join("\n");
    }
    if (!begun) {
      const text = byId("class-ids").value, pasted = tidy(text) && text, prefix = pasted || stored ? "" : tidy(byId("class-prefix").value);
      const members = stored && (pasted ? text === stored.user_ids.join("\n") && stored.user_ids : []);
      byId("class-prefix").disabled = Boolean(pasted || stored);
      remember({ view: "class", class: stored?.class_id, prefix, ids: stored ? null : pasted });
      const catalogue = await get("skills", {}, signal), moments = classMoments();
      const moment = moments.find(({ key }) => key === address().moment) ?? moments[0];
      begun = { catalogue, moment, roster: new Roster({ prefix, pasted, members }, catalogue, moment.at) };
    }
    return readUpTo(begun.roster.round, begun, signal);
  };
  panel.load(read, draw, options);
}

async function readUpTo(goal, state, signal) {
  await state.roster.read(goal, signal, (done) => panel.report(`Loading… ${count(done, "learner")} so far`));
  return state;
}

function draw({ roster, catalogue, moment }) {
  const learners = roster.learners.map(summarise).sort((a, b) => inReadingOrder(a.id, b.id));
  const isDated = learners.some(({ time }) => isDate(time));
  offerMoments(byId("class-moment"), isDated ? classMoments() : [], moment.key);
  const learnerLink = (learner, skill = null, text = learner) =>
    link(linkTo({ learner, skill: skill?.id, moment: isDated ? moment.key : null }), text);
  shown = { roster, catalogue, moment, learners, skills: totals(catalogue.skills, learners), learnerLink };
  const notes = [
    learners.length ? "" : "No learner matches.",
    roster.complete ? "" : `All that follows covers only the first ${count(learners.length, "learner")}.`,
    roster.remark,
  ];
  const missing = roster.unknown.length ? [stored ? "No answers yet: " : "Not found: ", ...some(roster.unknown, (id) => `“${id}”`, 10), "."] : [];
  byId("class-note").replaceChildren(...notes.filter(Boolean).map((text) => `${text} `), ...missing);
  byId("class-more").hidden = roster.complete;
  byId("class-more").textContent = `Add up to ${count(roster.round)} more`;
  byId("class-cards").hidden = byId("class-download").hidden = byId("class-print").hidden = !learners.length;
  showFindings(shown);
  showGrid(shown);
  if (learners.length) showForecast(shown);
}

function summarise(learner) {
  const skills = [...learner.skills.values()].sort((a, b) => a.chance - b.chance), judged = skills.filter(canJudge);
  return {
    ...learner,
    judged,
    weak: skills.filter(isWeak),
    stuck: skills.filter(({ stuck }) => stuck),
    mastered: skills.filter(({ status }) => status === "mastered"),
    change: meanOf(judged, "change"),
  };
}

/** Each skill with the states of the learners who `tried` it, the lowest first. The most tried skills come first. */
function totals(catalogue, learners) {
  const skills = new Map(catalogue.map((skill) => [skill.id, { ...skill, tried: [] }]));
  for (const { id, time, skills: states } of learners) {
    for (const state of states.values()) skills.get(state.id)?.tried.push({ ...state, learner: id, time });
  }
  for (const { tried } of skills.values()) tried.sort((a, b) => a.chance - b.chance);
  return [...skills.values()].sort((a, b) => b.tried.length - a.tried.length);
}

onSaving(() => (panel.ready && shown.roster.complete ? [...shown.learners.map(({ id }) => id), ...shown.roster.unknown] : null));
on("class-prefix", "input", () => load({ delay: SETTLE_MS }));
on("class-ids", "input", () => load({ delay: SETTLE_MS }));
on("class-moment", "change", ({ target }) => {
  remember({ moment: target.value });
  load();
});
on("class-more", "click", () => {
  const goal = shown.roster.learners.length + shown.roster.round;
  if (panel.ready) panel.load((signal) => readUpTo(goal, shown, signal), draw, { keep: true });
});
on("class-download", "click", () => download(shown));
on("class-print", "click", () => print());
