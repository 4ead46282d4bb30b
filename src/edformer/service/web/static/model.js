// The model's health: a verdict, its live scores beside those of validation, and its calibration.

import { get } from "./api.js";
import { Chart } from "./chart.js";
import { badge, byId, count, html, percent, row } from "./elements.js";
import { Panel } from "./panel.js";

const POLL_MS = 10_000;
const GROUPS = { day: "Last day", week: "Last week", new_learners: "Validation, new learners", known_learners: "Validation, known learners" };
const HEALTH = { good: ["mastered", "Yes"], unknown: ["unseen", "Too early to say"], warning: ["due", "It needs care"], failing: ["weak", "No"] };
const SCORES = { auc: "AUC", log_loss: "Log loss", calibration_error: "Calibration error" };

const chart = new Chart(byId("calibration"), 240, 8);
const panel = new Panel("model-panel");

export function openModel() {
  panel.load((signal) => get("model", {}, signal), showModel, { keep: true });
}

function showModel({ version, preset, questions, scores: validation, live, last_day: day, other_versions: others, health }) {
  const age = health.age_days === null ? [] : [health.age_days ? `trained ${count(health.age_days, "day")} ago` : "trained today"];
  byId("model-name").textContent = [preset, count(questions, "question"), version, ...age].join(" · ");
  byId("health-status").replaceChildren(badge(...HEALTH[health.status]));
  byId("verdict").textContent = health.verdict;

  const scores = { ...validation, day, week: live };
  const groups = Object.keys(GROUPS).filter((group) => scores[group]);
  const line = (name, cell) =>
    html("tr", {}, html("th", { scope: "row" }, name), ...groups.map((group) => html("td", {}, cell(scores[group]))));
  byId("scores").replaceChildren(
    html("thead", {}, html("tr", {}, html("td"), ...groups.map((group) => html("th", { scope: "col" }, GROUPS[group])))),
    html(
      "tbody",
      {},
      ...Object.entries(SCORES).map(([field, name]) => line(name, (own) => own[field]?.toFixed(3) ?? "–")),
      line("Answers", (own) => count(own.rows ?? own.answers)),
    ),
  );
  showCalibration(live);
  byId("versions-card").hidden = !others.length;
  byId("versions").replaceChildren(...[{ version: `${version}, in use`, live }, ...others].map(versionRow));
}

function versionRow({ version, live }) {
  return row(version, count(live.answers), ...Object.keys(SCORES).map((field) => live[field]?.toFixed(3) ?? "–"));
}

function showCalibration({ answers, log_loss: logLoss, calibration: bins }) {
  byId("calibration").hidden = !answers;
  byId("live-note").textContent = answers
    ? `Share right (up) by prediction (across), over ${count(answers, "answer")}. Log loss ${logLoss.toFixed(3)}.`
    : "No outcome has come in under this version in the last week.";
  const largest = Math.max(...bins.map((bin) => bin.answers));
  const describe = (bin) =>
    `Predicted ${percent(bin.predicted)}, right ${percent(bin.observed)} of ${count(bin.answers, "answer")}`;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => [share, percent(share)]);
  chart.show(`Calibration. ${bins.map(describe).join(". ")}`, ticks, () => [
    chart.line("observed", [[0, 0], [1, 1]]),
    ...bins.map((bin) =>
      chart.mark("predicted", chart.x(bin.predicted), chart.y(bin.observed), 2 + 3.5 * Math.sqrt(bin.answers / largest), describe(bin)),
    ),
  ]);
}

setInterval(() => panel.ready && !document.hidden && openModel(), POLL_MS);
