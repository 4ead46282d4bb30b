// The questions nearest to a target chance, from the whole catalogue or from one part or tag.

import { request } from "./api.js";
import { bar, byId, html } from "./elements.js";

const LIMIT = 6;
const topic = byId("topic"), target = byId("target"), list = byId("suggestions");

/** Gives the ranking, or null if there are more questions to choose from than the service will rank. */
export async function rank(learner) {
  const body = { user_id: learner, target: target.value / 100, limit: LIMIT, ...JSON.parse(topic.value || "{}") };
  try {
    return (await request("POST", "rank", body)).ranking;
  } catch (error) {
    if (error.status === 413) return null;
    throw error;
  }
}

/** Offers the parts and tags of `mastery`, and keeps the choice if it is among them. */
export function showTopics({ parts, tags }) {
  const chosen = topic.value;
  const options = (topics, field, label) =>
    topics.map(({ id }) => new Option(`${label} ${id}`, JSON.stringify({ [field]: id })));
  topic.replaceChildren(new Option("All questions", ""), ...options(parts, "part", "Part"), ...options(tags, "tag", "Tag"));
  topic.value = chosen;
  topic.selectedIndex = Math.max(0, topic.selectedIndex);
  topic.hidden = topic.length === 1;
}

/** With `answer`, each question has buttons that call it with the question and 1 or 0. */
export function showSuggestions(ranking, answer) {
  const buttons = () => [...list.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  const button = (question, label, correct) => {
    const name = label.toLowerCase();
    const element = html("button", { class: name, "aria-label": `Answer question ${question} ${name}` }, label);
    element.addEventListener("click", () => answer(question, correct));
    return element;
  };
  list.replaceChildren(
    ...(ranking ?? []).map(({ content_id: question, answered_correctly: chance }) =>
      html(
        "li",
        {},
        html("span", { class: "id" }, `Question ${question}`),
        ...bar(chance),
        ...(answer ? [button(question, "Right", 1), button(question, "Wrong", 0)] : []),
      ),
    ),
  );
  buttons()[focused]?.focus();
  const note = answer ? "Say how the trial learner answers." : "";
  byId("next-note").textContent = ranking ? note : "There are too many questions to rank at once: choose a part or tag.";
}

target.addEventListener("input", () => (byId("target-value").textContent = `${target.value}%`));
showTopics({ parts: [], tags: [] });
