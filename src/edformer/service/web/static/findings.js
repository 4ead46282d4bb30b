// What a teacher asks of a class: who is stuck or struggling, what to reteach, who improved, and what is due.

import { badge, byId, count, html, note, percent, showFigures, some } from "./elements.js";
import { LocalPages } from "./pager.js";
import { WEEK } from "./time.js";
import { STRUGGLING_RULE, STUCK_RULE, evidence, fromTo, isStruggling, isWeak, meanOf, points, skillName } from "./wording.js";

const PAGE = 5; // rows of each list

let learnerLink;

/** A card's list, as a function that shows its items and its note. */
function list(id, noun, draw) {
  const pages = new LocalPages(`${id}-pager`, noun, PAGE, (page) => byId(id).replaceChildren(...page.map(draw)));
  return (items, rule, none = "There are none.") => {
    pages.show(items);
    byId(`${id}-note`).textContent = items.length ? rule : `${rule} ${none}`;
  };
}

const line = (title, details, ...badges) =>
  html("li", {}, html("div", { class: "what" }, html("b", { class: "id" }, title), note(...details)), ...badges);
const skillsOf = (id, skills, describe) =>
  some(skills, (skill) => html("span", {}, learnerLink(id, skill, skillName(skill)), ` (${describe(skill)})`), 2);
const learnersOf = (states) => some(states, (state) => learnerLink(state.learner, state), 3);

const showStuck = list("stuck", "Learners", ({ id, stuck }) =>
  line(learnerLink(id), skillsOf(id, stuck, evidence), badge("stuck", count(stuck.length, "skill"))),
);
const showStruggling = list("struggling", "Learners", ({ id, weak, judged }) =>
  line(learnerLink(id), skillsOf(id, weak, evidence), badge("weak", `${count(weak.length)} of ${count(judged.length, "skill")}`)),
);
const showReteach = list("reteach", "Skills", (skill) =>
  line(
    skillName(skill),
    [`The class’s mean chance is ${percent(skill.chance)}. Start with `, ...learnersOf(skill.needy)],
    badge("weak", `${count(skill.needy.length)} of ${count(skill.tried.length)} need help`),
  ),
);
const showImproved = list("improved", "Learners", ({ id, judged, change }) =>
  line(learnerLink(id), skillsOf(id, judged.toSorted((a, b) => b.change - a.change), fromTo), badge(change > 0 ? "mastered" : "unseen", points(change))),
);
const showDue = list("due", "Skills", ({ now, soon, ...skill }) =>
  line(
    skillName(skill),
    learnersOf([...now, ...soon]),
    now.length ? badge("due", `${count(now.length)} due`) : "",
    soon.length ? badge("unseen", `${count(soon.length)} soon`) : "",
  ),
);

export function showFindings({ learners, skills, learnerLink: linkToLearner }) {
  learnerLink = linkToLearner;
  const worstFirst = (field) => (a, b) => b[field].length - a[field].length || a[field][0].chance - b[field][0].chance;
  const stuck = learners.filter((one) => one.stuck.length).sort(worstFirst("stuck"));
  const struggling = learners.filter(isStruggling).sort(worstFirst("weak"));
  const judged = skills.map((skill) => ({
    ...skill,
    chance: meanOf(skill.tried, "chance"),
    needy: skill.tried.filter((state) => state.stuck || isWeak(state)),
    now: skill.tried.filter(({ status }) => status === "due"),
    soon: skill.tried.filter(({ status, due, time }) => status === "mastered" && due !== null && due <= time + WEEK),
  }));
  showFigures(byId("class-counts"), {
    Learners: count(learners.length),
    Stuck: count(stuck.length),
    Struggling: count(struggling.length),
    "With a skill due": count(new Set(judged.flatMap(({ now }) => now.map((state) => state.learner))).size),
  });
  showStuck(stuck, `Learners who practise a skill without progress: ${STUCK_RULE}.`, "Nobody is stuck.");
  showStruggling(struggling, STRUGGLING_RULE);
  showReteach(
    judged.filter(({ needy }) => needy.length).sort((a, b) => b.needy.length - a.needy.length || a.chance - b.chance),
    "Skills by how many learners are weak or stuck in them, of those who tried them.",
  );
  showImproved(
    learners.filter(({ change }) => change !== null).sort((a, b) => b.change - a.change),
    "How the chance of a right answer has changed since the first three answers in each skill, on average.",
    "Nobody has three answers in a skill yet.",
  );
  showDue(
    judged.filter(({ now, soon }) => now.length + soon.length).sort((a, b) => b.now.length - a.now.length || b.soon.length - a.soon.length),
    "Skills that were mastered and have faded, or soon will: within a week.",
  );
}
