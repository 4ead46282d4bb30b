// Shows the view that the address names.

import { scope, takeTokenFromAddress } from "./access.js";
import { address, restoreControls, visit } from "./address.js";
import { openClass } from "./class.js";
import { byId, onSinglePress } from "./elements.js";
import { onKey } from "./key.js";
import { openLearner, openTrial } from "./learner.js";
import { openLearners } from "./learners.js";
import { openModel } from "./model.js";
import { Panel } from "./panel.js";
import { openQuestions } from "./questions.js";
import { forgetTitles } from "./titles.js";

const VIEWS = { learners: openLearners, class: openClass, questions: openQuestions, model: openModel, trial: openTrial };

function route({ message = "", focus = true } = {}) {
  takeTokenFromAddress();
  const fields = address(), { class_ids: isTeacher } = scope() ?? {};
  const name = Object.hasOwn(VIEWS, fields.view) ? fields.view : isTeacher && !fields.search ? "class" : "learners";
  byId("start-trial").hidden = scope() !== null; // a trial learner is in no token's scope
  const view = byId(`${fields.learner || name === "trial" ? "learner" : name}-view`);
  Panel.resetAll();
  forgetTitles();
  restoreControls();
  byId("erase-dialog").close();
  byId("message").textContent = message;
  for (const one of document.querySelectorAll(".view")) one.hidden = one !== view;
  for (const tab of document.querySelectorAll("nav [data-view]")) tab.ariaCurrent = `${tab.dataset.view}-view` === view.id ? "page" : null;
  (fields.learner ? openLearner : VIEWS[name])(fields);
  const heading = view.querySelector("h1");
  document.title = `${heading.textContent} · EdFormer`;
  if (focus) {
    scrollTo(0, 0);
    heading.focus({ preventScroll: true });
  }
}

onSinglePress(byId("start-trial"), () => visit({ view: "trial" }));
onKey(route);
// Not hashchange, which comes later: the old view could still write its choices into the new address.
addEventListener("popstate", () => route());
addEventListener("visit", ({ detail }) => route({ message: detail }));
// A link to the current address changes nothing, so the browser would ignore it.
addEventListener("click", ({ target }) => target.closest("nav a")?.href === location.href && route());
route({ focus: false });
