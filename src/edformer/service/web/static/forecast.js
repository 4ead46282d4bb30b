// Who may fail a test on the skills that the teacher ticks.

import { keep, restored } from "./address.js";
import { badge, bar, byId, count, html, note, on, percent } from "./elements.js";
import { matcher } from "./lookup.js";
import { LocalPages } from "./pager.js";
import { Panel, SETTLE_MS } from "./panel.js";
import { interval, meanOf, skillName } from "./wording.js";

const MOST_SKILLS = 200; // that the service takes in a test
const LIKELY = 0.5, SAFE = 0.8; // chances to pass

const panel = new Panel("forecast-panel");
const rowPages = new LocalPages("forecast-pager", "Learners", 8, (page) => byId("forecast").replaceChildren(...page.map(learnerRow)));
const skillPages = new LocalPages("test-pager", "Skills", 24, (page) => byId("test-skills").replaceChildren(...page.map(tickBox)));

let view, ticked;

/** At first the test covers what at least half of the class has practised, or else what anyone has. */
export function showForecast(shown) {
  const { skills, learners } = (view = shown), kept = restored("test");
  const common = skills.filter(({ tried }) => 2 * tried.length >= learners.length);
  const usual = common.length ? common : skills.filter(({ tried }) => tried.length);
  ticked = new Set((kept ? skills.filter(({ id }) => kept.includes(id)) : usual).slice(0, MOST_SKILLS).map(({ id }) => id));
  listSkills();
  load();
}

function listSkills() {
  const matches = matcher(byId("test-filter").value);
  skillPages.show(view.skills.filter((skill) => matches(skillName(skill), skill.id)));
}

function tickBox(skill) {
  const box = html("input", { type: "checkbox" });
  box.checked = ticked.has(skill.id);
  box.addEventListener("change", () => {
    ticked[box.checked ? "add" : "delete"](skill.id);
    changeTest();
  });
  return html("li", {}, html("label", { class: "id" }, box, skillName(skill)));
}

function changeTest() {
  keep("test", [...ticked]);
  load({ keep: true, delay: SETTLE_MS });
}

function load(options) {
  const { roster, learners } = view, body = { skills: [...ticked], pass_mark: Number(byId("pass-mark").value) };
  byId("test-title").textContent = `The test covers ${count(ticked.size, "skill")}. Change them`;
  const read = async (signal) => {
    const results = [];
    for (const [timestamp, own] of ticked.size ? Map.groupBy(learners, ({ at }) => at) : []) {
      results.push(...(await roster.ask("forecast", own.map(({ id }) => id), { ...body, timestamp }, signal)));
    }
    return results;
  };
  panel.load(read, draw, options);
}

function draw(results) {
  const below = (chance) => results.filter((one) => one.chance_to_pass < chance).length;
  rowPages.show(results.sort((a, b) => a.chance_to_pass - b.chance_to_pass || a.expected - b.expected));
  byId("forecast-note").textContent = results.length
    ? `Likely to fail: ${count(below(LIKELY))}. At risk: ${count(below(SAFE) - below(LIKELY))}. ` +
      `The class should score about ${percent(meanOf(results, "expected"))}, in a test of five typical questions of each skill. ` +
      "Each bar is the chance of passing."
    : "Tick the skills of the test.";
}

function learnerRow(result) {
  const chance = result.chance_to_pass;
  const verdict = chance < LIKELY ? badge("weak", "Likely to fail") : chance < SAFE ? badge("due", "At risk") : "";
  const score = note(`Should score ${percent(result.expected)}, most likely ${interval(result)}`);
  return html("li", {}, html("div", { class: "what" }, html("b", {}, view.learnerLink(result.user_id)), score), verdict, bar(chance));
}

on("pass-mark", "change", () => load({ keep: true }));
on("test-filter", "input", listSkills);
on("test-none", "click", () => {
  ticked.clear();
  listSkills();
  changeTest();
});
