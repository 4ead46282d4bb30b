// What to ask a learner next, and why. A trial learner can answer.

import { Refusal, request } from "./api.js";
import { badge, bar, byId, html, note, on, onSinglePress, percent } from "./elements.js";
import { askForKey } from "./key.js";
import { Panel, SETTLE_MS } from "./panel.js";
import { answerAsTrial, isTrial, trialEvent } from "./trial.js";
import { questionName, skillName } from "./wording.js";

const COUNT = 5; // questions
const REASONS = { new: "New", weak: "Weak", stuck: "Groundwork", due: "Due", consolidate: "Consolidate", placement: "Placement" };
const NOTHING = { practice: "No question fits.", review: "Nothing is due.", placement: "No question fits." };

const panel = new Panel("next-panel");
const list = byId("suggestions"), policy = byId("policy"), target = byId("target");

let view;
let pressed = -1; // which button gave the last answer, so that the keyboard stays in its place

export function loadSuggestions(shown, options) {
  view = shown;
  const { learner, skill } = shown;
  byId("chosen-skill").hidden = !skill;
  byId("chosen-name").textContent = skill ? skillName(skill) : "";
  byId("target-value").textContent = `${target.value}%`;
  target.closest(".target").hidden = policy.value === "placement"; // which seeks what tells most, at any chance
  const body = {
    user_id: learner,
    timestamp: askedAt(),
    policy: policy.value,
    count: COUNT,
    target: target.value / 100,
    skills: skill && [skill.id],
  };
  panel.load((signal) => request("POST", "next", body, signal), ({ questions }) => draw(questions), options);
}

function draw(questions) {
  list.replaceChildren(
    ...questions.map((question) =>
      html(
        "li",
        {},
        html("span", { class: "id title" }, questionName(question)),
        bar(question.answered_correctly),
        html("span", { class: "why" }, badge(question.reason, REASONS[question.reason]), note(question.explanation)),
        isTrial(view.learner) ? answerButtons(question) : "",
      ),
    ),
  );
  byId("next-empty").textContent = questions.length ? "" : NOTHING[policy.value];
  const focusIsFree = document.activeElement === document.body;
  if (pressed >= 0 && focusIsFree) (buttons()[pressed] ?? buttons()[0] ?? policy).focus({ preventScroll: true });
  pressed = -1;
}

/** A trial answer is recorded at the time for which its chance was predicted, so it needs one. */
const askedAt = () => view.moment.at ?? (isTrial(view.learner) ? view.last : null);
const buttons = () => [...list.querySelectorAll("button")];

function answerButtons(question) {
  const event = trialEvent(view.learner, question.content_id, askedAt());
  const button = (label, correct) => {
    const outcome = label.toLowerCase();
    const element = html("button", { class: outcome, "aria-label": `${label}: ${questionName(question)}` }, label);
    const summary = `“${questionName(question)}”: predicted ${percent(question.answered_correctly)}, answered ${outcome}.`;
    onSinglePress(element, () => element.ariaDisabled === "true" || answer(element, event, correct, summary));
    return element;
  };
  return html("span", { class: "answers" }, button("Right", 1), button("Wrong", 0));
}

async function answer(button, event, correct, summary) {
  const learner = event.user_id, offered = buttons();
  const say = (text) => view.learner === learner && (byId("next-note").textContent = text);
  for (const one of offered) one.ariaDisabled = true;
  say("Recording…");
  try {
    if (!(await answerAsTrial(event, correct))) return view.erased(learner);
    say(summary);
    if (button.checkVisibility()) {
      pressed = offered.indexOf(button);
      panel.reset(); // these questions were chosen before the answer
    }
    view.answered(learner);
  } catch (error) {
    for (const one of offered) one.ariaDisabled = false;
    say(`That answer is not confirmed. ${error.message}${error.temporary ? " Press it again: it counts only once." : ""}`);
    if ([401, 403].includes(error.status)) askForKey(error);
    if (!(error instanceof Refusal)) throw error;
  }
}

on("policy", "change", () => loadSuggestions(view));
on("target", "input", () => loadSuggestions(view, { delay: SETTLE_MS }));
on("all-skills", "click", () => {
  view.choose(null);
  policy.focus();
});
