// Ties the page together. The address names the learner, as #learner=ID; the rest follows from it.

import { Refusal, hasKey, latestOnly, learnerPath, request, setKey, unlessMissing } from "./api.js";
import { byId, count, html, percent } from "./elements.js";
import { PAGE, showHistory } from "./history.js";
import { showMastery } from "./mastery.js";
import { showModel } from "./model.js";
import { rank, showSuggestions, showTopics } from "./suggestions.js";
import { answerAsTrial, eraseTrial, isTrial, trialLearner } from "./trial.js";

const POLL_MS = 10_000;

let shown = null; // { learner, user, page } as last drawn; `user` is null before a trial learner's first answer
let writing = false;

const addressed = () => new URLSearchParams(location.hash.slice(1)).get("learner") ?? "";

const loadRanking = latestOnly(rank);
const loadPage = latestOnly((learner, offset, limit) =>
  request("GET", `${learnerPath(learner)}/events?offset=${offset}&limit=${limit}`),
);
const loadUser = latestOnly(async (learner) => (learner ? unlessMissing(request("GET", learnerPath(learner))) : null));

async function refresh() {
  const learner = addressed();
  if (learner !== shown?.learner) {
    shown = null;
    byId("learner").hidden = true;
    byId("suggestions").replaceChildren();
    byId("learner-id").value = isTrial(learner) ? "" : learner;
  }
  byId("welcome").hidden = learner !== "";
  await Promise.all([refreshModel(), refreshLearner(learner)]);
}

async function refreshModel() {
  showModel(await request("GET", "model"));
}

async function refreshLearner(learner) {
  const user = await loadUser(learner);
  if (!learner) return;
  if (!user && !isTrial(learner)) {
    byId("learner").hidden = true;
    throw new Refusal(`There is no learner “${learner}”.`);
  }
  const page = user ? await loadPage(learner, -PAGE, PAGE) : { total: 0, events: [] };
  if (learner !== addressed()) return;
  byId("learner").hidden = false;
  showSummary(learner, user);
  showHistory(page);
  showMastery(user?.mastery, shown?.user?.mastery);
  if (user) showTopics(user.mastery);
  if (!shown) byId("learner-name").focus({ preventScroll: true });
  shown = { learner, user, page };
  await refreshSuggestions();
}

async function refreshSuggestions() {
  const { learner } = shown;
  const ranking = await loadRanking(learner);
  if (learner === shown?.learner) showSuggestions(ranking, isTrial(learner) ? answer : null);
}

function showSummary(learner, user) {
  const answered = user?.questions_answered ?? 0;
  const figures = {
    Answered: count(answered),
    Right: answered ? percent(user.correct / answered) : "–",
    Pending: count(user?.pending ?? 0),
    Lectures: count(user?.lectures_watched ?? 0),
  };
  byId("learner-kind").textContent = isTrial(learner) ? "Trial learner" : "Learner";
  byId("learner-name").textContent = learner;
  byId("erase-trial").hidden = !isTrial(learner);
  byId("counts").replaceChildren(
    ...Object.entries(figures).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
}

async function turnPage({ target }) {
  if (target.ariaDisabled === "true") return;
  const { learner, page: { events } } = shown, first = events[0].index;
  const [offset, limit] = target.id === "later" ? [first + events.length, PAGE] : [Math.max(0, first - PAGE), Math.min(first, PAGE)];
  const page = await loadPage(learner, offset, limit);
  if (learner === shown?.learner) showHistory((shown.page = page));
}

function answer(question, correct) {
  return attempt(async () => {
    const chance = await write(() => answerAsTrial(question, correct));
    if (chance === undefined) return;
    await refresh();
    byId("next-note").textContent = `Question ${question}: predicted ${percent(chance)}, answered ${correct ? "right" : "wrong"}.`;
  });
}

/** One write at a time: a second click while the first is on its way does nothing. */
async function write(change) {
  if (writing) return undefined;
  writing = true;
  try {
    return await change();
  } finally {
    writing = false;
  }
}

function visit(learner) {
  if (learner === addressed()) return refresh();
  location.hash = learner && new URLSearchParams({ learner });
}

/** The one place where a failure becomes a message. */
async function attempt(action) {
  byId("problem").hidden = true;
  try {
    await action();
  } catch (error) {
    if (error.status === 401) {
      byId("key-note").textContent = hasKey()
        ? "The service refused that key."
        : "This service needs its API key. The page keeps it until you close the tab.";
      byId("unlock").hidden = false;
      byId("api-key").focus();
      return;
    }
    byId("problem").textContent = error.message;
    byId("problem").hidden = false;
    byId("problem").scrollIntoView({ block: "nearest" });
    if (!(error instanceof Refusal)) throw error;
  }
}

function on(id, type, action) {
  byId(id).addEventListener(type, (event) => {
    event.preventDefault();
    attempt(() => action(event));
  });
}

on("lookup", "submit", () => visit(byId("learner-id").value));
on("start-trial", "click", () => visit(trialLearner()));
on("erase-trial", "click", () =>
  write(async () => {
    await eraseTrial();
    visit("");
    byId("start-trial").focus();
  }),
);
on("unlock", "submit", ({ target: form }) => {
  setKey(byId("api-key").value.trim());
  form.reset();
  form.hidden = true;
  return refresh();
});
on("earlier", "click", turnPage);
on("later", "click", turnPage);
on("topic", "change", refreshSuggestions);
on("target", "change", refreshSuggestions);
addEventListener("hashchange", () => attempt(refresh));
// A poll that fails says nothing: the next thing that the user does will.
setInterval(() => document.hidden || refreshModel().catch(() => {}), POLL_MS);
attempt(refresh);
