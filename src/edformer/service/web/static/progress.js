// How a learner's skills have changed since their first answers, and how they stood at a few moments.

import { get, pathTo } from "./api.js";
import { Chart } from "./chart.js";
import { badge, byId, count, html, note, percent, row, svg } from "./elements.js";
import { LocalPages } from "./pager.js";
import { Panel } from "./panel.js";
import { day, dayAndHour, tick } from "./time.js";
import { STATUSES, canJudge, evidence, fromTo, interval, meanOf, points, skillName } from "./wording.js";

const STEPS = 7; // moments in the history
const LEAST_STEP_MS = 60_000;
const STACK = ["mastered", "due", "learning"]; // from the bottom

const panel = new Panel("progress-panel");
const chart = new Chart(byId("progress-chart"), 220, 18);
const changePages = new LocalPages("changes-pager", "Skills", 6, (page) => byId("changes").replaceChildren(...page.map(changeRow)));

let view;
let judged = []; // the skills that have a `change`, at the chosen moment
let snapshots = []; // each with its `time`, a `label`, and the practised `skills` by id

export function loadProgress(shown, options) {
  view = shown;
  const draw = (result) => {
    [judged, snapshots] = result;
    changePages.show(judged.sort((a, b) => b.change - a.change), { keepPlace: options?.keep });
    showProgress(view);
  };
  panel.load(async (signal) => [await readJudged(shown, signal), await readSnapshots(shown, signal)], draw, options);
}

async function readJudged({ learner, knows, moment }, signal) {
  return knows ? (await get(`${pathTo("users", learner)}/skills`, { at: moment.at }, signal)).skills.filter(canJudge) : [];
}

async function readSnapshots({ learner, last, moment }, signal) {
  if (last === null) return [];
  const path = pathTo("users", learner), { events } = await get(`${path}/events`, { limit: 20 }, signal);
  const first = Math.min(last, ...events.map(({ timestamp }) => timestamp ?? last)), span = last - first;
  const steps = Math.min(STEPS, Math.max(1, Math.floor(span / LEAST_STEP_MS)));
  const moments = Array.from({ length: steps }, (_, at) => last - Math.round((span * (steps - 1 - at)) / steps))
    .map((time) => ({ time, label: tick(time, span) }));
  if (moment.at >= last + LEAST_STEP_MS) moments.push({ time: moment.at, label: moment.label });
  const result = [];
  for (const { time, label } of moments) { // in turn, so that the other cards are not kept waiting
    const { skills } = await get(`${path}/skills`, { at: time }, signal);
    result.push({ time, label, skills: new Map(skills.filter(({ status }) => status !== "unseen").map((one) => [one.id, one])) });
  }
  return result;
}

export function showProgress(shown) {
  view = shown;
  if (!panel.ready) return;
  const all = { chance: meanOf(judged, "chance"), change: meanOf(judged, "change") };
  byId("progress-total").textContent = judged.length
    ? `From the first three answers in each skill, all ${count(judged.length, "skill")} together went from ${fromTo(all)}: ${points(all.change)}.`
    : "A skill’s change appears after three answers in it.";
  byId("progress-figure").hidden = !snapshots.length;
  if (!snapshots.length) byId("progress-note").textContent = view.knows ? "There is no chart, since these events have no times." : "";
  else if (view.skill) showSkill(view.skill);
  else showStatuses();
}

function changeRow(skill) {
  const change = badge(skill.change > 0 ? "mastered" : "unseen", points(skill.change));
  return html("li", {}, html("span", { class: "what id" }, skillName(skill)), note(fromTo(skill)), change);
}

/** A skill's chart has a place before the first moment's, for its first answers. */
const place = (at) => (view.skill ? (at + 1.5) / Math.max(snapshots.length + 1, 4) : (at + 0.5) / Math.max(snapshots.length, 4));
const ticks = () => snapshots.map(({ label }, at) => [place(at), label]);
const barWidth = () => Math.min(44, 0.6 * (chart.x(place(1)) - chart.x(place(0))));

function block(kind, at, from, to, title) {
  const box = { x: chart.x(place(at)) - barWidth() / 2, width: barWidth(), y: chart.y(to), height: chart.y(from) - chart.y(to) };
  return svg("rect", { class: kind, ...box }, svg("title", {}, title));
}

function showStatuses() {
  const totals = snapshots.map(({ skills }) => STACK.map((status) => [...skills.values()].filter((one) => one.status === status).length));
  const top = 4 * Math.ceil(Math.max(1, ...snapshots.map(({ skills }) => skills.size)) / 4);
  const stack = (counts, at) => {
    let below = 0;
    return counts.map((number, level) =>
      block(`stack ${STACK[level]}`, at, below / top, (below += number) / top, `${day(snapshots[at].time)}: ${count(number)} ${STACK[level]}`),
    );
  };
  byId("progress-note").textContent = "The practised skills by status. Choose a skill above to see its own course.";
  chart.show("Skills by status over time. The table below lists them.", ticks(), () => totals.flatMap(stack), (share) => count(share * top));
  showTable(STACK.map((status) => STATUSES[status]), totals.map((counts) => counts.map((number) => count(number))));
}

function showSkill(skill) {
  const states = snapshots.map(({ skills }) => skills.get(skill.id));
  const tried = states.flatMap((state, at) => (state ? [{ ...state, at }] : []));
  const seen = tried.some(canJudge) ? tried.filter(canJudge) : tried;
  // The line starts at the first three answers, which lie between the first moment that has them and the one before.
  const start = seen.filter(canJudge).slice(0, 1).map(({ at, chance, change }) => [place(at - 1), chance - change]);
  const describe = (state) => `${day(snapshots[state.at].time)}: ${percent(state.chance)} (${interval(state)}), ${evidence(state)}`;
  const { mastery } = view.catalogue;
  byId("progress-note").textContent = seen.length
    ? `The chance in ${skillName(skill)}, from its first answers on, with its band. The dashed line is mastery.`
    : `There are no answers in ${skillName(skill)} yet.`;
  byId("progress-figure").hidden = !seen.length;
  chart.show(`The chance in ${skillName(skill)} over time. The table below lists it.`, ticks(), () => [
    ...seen.map((state) => block(`band ${state.status}`, state.at, state.low, state.high, describe(state))),
    chart.line("observed", [[0, mastery], [1, mastery]]),
    chart.line("trend", [...start, ...seen.map(({ at, chance }) => [place(at), chance])]),
    ...start.map(([x, y]) => chart.mark("pending", chart.x(x), chart.y(y), 4, `After three answers: ${percent(y)}`)),
    ...seen.map((state) => chart.mark(state.status, chart.x(place(state.at)), chart.y(state.chance), 4, describe(state))),
  ]);
  showTable(
    ["Status", "Chance", "Answers"],
    states.map((state) =>
      state ? [STATUSES[state.status], `${percent(state.chance)} (${interval(state)})`, evidence(state)] : [STATUSES.unseen, "–", "–"],
    ),
  );
}

function showTable(headings, rows) {
  byId("progress-table").replaceChildren(
    html("thead", {}, html("tr", {}, ...["Moment", ...headings].map((heading) => html("th", {}, heading)))),
    html("tbody", {}, ...rows.map((cells, at) => row(dayAndHour(snapshots[at].time), ...cells))),
  );
}
