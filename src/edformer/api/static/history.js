// One page of a learner's history: each prediction against its outcome.

import { Chart } from "./chart.js";
import { byId, count, html, percent } from "./elements.js";

export const PAGE = 100; // events
const SMOOTHING = 10; // answers
const LEAST_SLOTS = 20; // so that a short history grows from the left
const LANE = 17; // px from the plot to the rows of outcomes

const chart = new Chart(byId("history-chart"), 270, LANE + 7);

export function showHistory({ total, events }) {
  const first = events[0]?.index ?? 0, end = first + events.length;
  const range = total ? `Events ${count(first + 1)} to ${count(end)} of ${count(total)}` : "No events yet";
  byId("history-range").textContent = range;
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  byId("earlier").ariaDisabled = first === 0;
  byId("later").ariaDisabled = end >= total;
  byId("events").replaceChildren(...events.map(row));

  const questions = events.filter((event) => outcome(event) !== "lecture");
  const computed = questions.filter((event) => !event.served).length;
  byId("history-note").textContent = computed
    ? `${count(computed, "question")} here came from an import. Their predictions are the current model's.`
    : "";

  const slots = Math.max(events.length, LEAST_SLOTS);
  const place = (index) => (index - first + 0.5) / slots;
  const every = slots > 50 ? 20 : 5;
  const ticks = Array.from({ length: slots }, (_, at) => first + at)
    .filter((index) => (index + 1) % every === 0)
    .map((index) => [place(index), count(index + 1)]);
  chart.show(`Predictions and outcomes. ${range}. The table below lists them.`, ticks, () => shapes(questions, place, slots));
}

function shapes(questions, place, slots) {
  const lanes = { right: chart.y(1) - LANE, wrong: chart.y(0) + LANE };
  const radius = Math.min(3.5, Math.max(1.8, (chart.x(1) - chart.x(0)) / slots / 2.3));
  const marks = questions.flatMap((event) => {
    const kind = outcome(event);
    const title = `Question ${event.content_id}: ${kind}, predicted ${percent(event.prediction)}`;
    const heights = [lanes[kind], chart.y(event.prediction)].filter(Boolean);
    return heights.map((y) => chart.mark(kind, chart.x(place(event.index)), y, radius, title));
  });
  const answered = questions.filter((event) => event.answered_correctly !== null);
  const trend = (field) =>
    answered.map((event, at) => {
      const recent = answered.slice(Math.max(0, at + 1 - SMOOTHING), at + 1);
      const mean = recent.reduce((sum, one) => sum + one[field], 0) / recent.length;
      return [place(event.index), mean];
    });
  return [
    chart.label(lanes.right, "Right"),
    chart.label(lanes.wrong, "Wrong"),
    chart.line("observed", trend("answered_correctly")),
    chart.line("predicted", trend("prediction")),
    ...marks,
  ];
}

function outcome(event) {
  return event.content_type_id === 1 ? "lecture" : (["wrong", "right"][event.answered_correctly] ?? "pending");
}

function row(event) {
  return html(
    "tr",
    {},
    html("td", {}, count(event.index + 1)),
    html("td", { class: "id" }, event.content_id),
    html("td", {}, event.prediction === null ? "–" : percent(event.prediction)),
    html("td", { class: outcome(event) }, outcome(event)),
  );
}
