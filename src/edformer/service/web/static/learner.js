// One learner's view. It reads what all the cards share, and tells each card what to show.

import { address, linkTo, remember, visit } from "./address.js";
import { Refusal, get } from "./api.js";
import { byId, count, on, onSinglePress, percent, showFigures } from "./elements.js";
import { NO_HISTORY, readLatest, showHistory } from "./history.js";
import { askForKey } from "./key.js";
import { findLearner } from "./lookup.js";
import { Panel } from "./panel.js";
import { loadProgress, showProgress } from "./progress.js";
import { loadSkills, markChosenSkill } from "./skills.js";
import { loadSuggestions } from "./suggestions.js";
import { dayAndHour, learnerMoments, offerMoments } from "./time.js";
import { eraseTrial, hasAnswered, isTrial, looksLikeTrial, markAnswered, onErasedElsewhere, startTrial } from "./trial.js";

const ONE_COLUMN = matchMedia("(width < 64rem)");

const panel = new Panel("learner-panel");

/**
 * What the cards are shown: the `learner`'s id, whether the service `knows` them, the `catalogue` of skills,
 * the time of the `last` event, the chosen `moment` and `skill`, and the actions below.
 */
let view = null;

const actions = {
  choose(skill) {
    view = { ...view, skill };
    remember({ skill: skill?.id });
    markChosenSkill(view);
    loadSuggestions(view);
    showProgress(view);
  },
  /** The answer has moved the learner's clock to the chosen moment, which is thus the new present. */
  answered(learner) {
    if (learner !== address().learner) return;
    remember({ moment: null });
    load(learner, { keep: true });
  },
  erased(learner) {
    if (learner === address().learner) visit({}, `The trial learner ${learner} has been erased, so it takes no more answers.`);
  },
};

export function openLearner({ learner }) {
  showName(learner);
  byId("next-note").textContent = "";
  load(learner);
}

export function openTrial() {
  showName("…");
  panel.load(startTrial, (learner) => {
    history.replaceState(null, "", linkTo({ learner }));
    visit({ learner });
  });
}

function showName(learner) {
  byId("learner-kind").textContent = looksLikeTrial(learner) ? "Trial learner" : "Learner";
  byId("learner-name").textContent = learner;
  byId("erase-trial").hidden = !looksLikeTrial(learner);
  arrange();
}

/** A trial learner is there to answer, so in one column the questions go first. They move, so that Tab follows. */
function arrange() {
  const cards = [byId("skills-card"), byId("next")];
  if (ONE_COLUMN.matches && isTrial(byId("learner-name").textContent)) cards.reverse();
  if (cards[0].nextElementSibling !== cards[1]) cards[0].after(cards[1]);
}

function load(typed, options) {
  const read = async (signal) => {
    const [user, catalogue] = await Promise.all([findLearner(typed, signal), get("skills", {}, signal)]);
    if (user) return { user, catalogue, page: await readLatest(String(user.user_id), signal) };
    if (isTrial(typed) && !hasAnswered(typed)) return { user, catalogue, page: NO_HISTORY };
    const hint = looksLikeTrial(typed) ? " This trial learner has been erased, or never answered." : "";
    throw new Refusal(`There is no learner “${typed}”.${hint}`);
  };
  const draw = ({ user, catalogue, page }) => {
    const learner = String(user?.user_id ?? typed);
    const timed = page.events.findLast((event) => event.timestamp !== null), last = timed ? Number(timed.timestamp) : null;
    const skill = catalogue.skills.find(({ id }) => String(id) === address().skill) ?? null;
    view = { learner, knows: user !== null, catalogue, last, skill, ...actions };
    if (user) markAnswered(learner); // the reply to its first answer may have been lost
    remember({ learner, skill: skill?.id });
    showName(learner);
    showCounts(user, last);
    showHistory(learner, page);
    showMoment(options);
  };
  panel.load(read, draw, options);
}

function showMoment(options) {
  const moments = view.knows ? learnerMoments(view.last) : learnerMoments(Date.now()).slice(0, 1);
  view = { ...view, moment: offerMoments(byId("moment"), moments, address().moment) };
  loadSuggestions(view);
  loadSkills(view, options);
  loadProgress(view, options);
}

function showCounts(user, last) {
  const answered = user?.questions_answered ?? 0;
  showFigures(byId("counts"), {
    Answered: count(answered),
    Right: answered ? percent(user.correct / answered) : "–",
    Pending: count(user?.pending ?? 0),
    Lectures: count(user?.lectures_watched ?? 0),
    ...(last === null ? {} : { "Last event": dayAndHour(last) }),
  });
}

async function erase() {
  const { learner } = address(), button = byId("erase-confirm");
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  byId("erase-note").textContent = "Erasing…";
  try {
    await eraseTrial(learner);
    visit({}, `The trial learner ${learner} was erased, with all of its answers.`);
  } catch (error) {
    byId("erase-note").textContent = `The erasure is not confirmed. ${error.message}`;
    if (!(error instanceof Refusal)) throw error;
    if ([401, 403].includes(error.status)) {
      byId("erase-dialog").close();
      askForKey(error);
    }
  } finally {
    button.ariaDisabled = false;
  }
}

ONE_COLUMN.addEventListener("change", arrange);
on("moment", "change", ({ target }) => {
  remember({ moment: target.value });
  showMoment();
});
on("erase-trial", "click", () => {
  byId("erase-note").textContent = "";
  byId("erase-dialog").showModal();
});
on("erase-cancel", "click", () => byId("erase-dialog").close());
onSinglePress(byId("erase-confirm"), erase);
onErasedElsewhere(actions.erased);
