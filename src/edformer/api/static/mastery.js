// A learner's mastery of each part and tag.

import { bar, byId, count, html } from "./elements.js";

const FEW = 10; // tags shown until all are asked for
const ORDERS = {
  weakest: (a, b) => a.mastery - b.mastery,
  strongest: (a, b) => b.mastery - a.mastery,
  practised: (a, b) => b.attempts - a.attempts,
  name: () => 0, // as the service sent them
};

let tags = [], earlierTags = [];

/** `mastery` is null for a learner with no events. Changes since `earlier` are marked. */
export function showMastery(mastery, earlier) {
  const parts = mastery?.parts ?? [];
  tags = mastery?.tags ?? [];
  earlierTags = earlier?.tags ?? [];
  byId("part-list").hidden = !parts.length;
  byId("tag-list").hidden = !tags.length;
  let note = "The chance of getting a typical question right";
  if (!parts.length && !tags.length) note = "This model’s catalogue has no parts or tags.";
  byId("mastery-note").textContent = mastery ? note : "It appears after the first answer.";
  list(byId("parts"), parts, earlier?.parts ?? []);
  showTags();
}

function showTags() {
  const wanted = byId("tag-filter").value.toLowerCase(), toggle = byId("all-tags");
  const found = tags.filter((tag) => String(tag.id).toLowerCase().includes(wanted));
  found.sort(ORDERS[byId("tag-order").value]);
  const all = toggle.ariaExpanded === "true";
  list(byId("tags"), all ? found : found.slice(0, FEW), earlierTags);
  if (!found.length) byId("tags").append(html("li", { class: "note" }, "No tag matches."));
  toggle.hidden = found.length <= FEW;
  toggle.textContent = all ? "Show fewer" : `Show all ${count(found.length, "tag")}`;
}

function list(element, topics, earlier) {
  const before = new Map(earlier.map((topic) => [topic.id, topic.mastery]));
  const longest = topics.reduce((most, topic) => Math.max(most, String(topic.id).length), 2);
  element.style.setProperty("--name-width", `${longest + 1}ch`);
  element.replaceChildren(
    ...topics.map(({ id, mastery, attempts }) =>
      html(
        "li",
        {},
        html("span", { class: "id" }, id),
        ...bar(mastery, before.get(id)),
        before.has(id) ? change(Math.round(100 * mastery) - Math.round(100 * before.get(id))) : "",
        html("span", { class: "note" }, attempts ? `${count(attempts)} done` : "untried"),
      ),
    ),
  );
}

function change(points) {
  const text = points ? `${points > 0 ? "+" : "−"}${Math.abs(points)}` : "";
  return html("span", { class: `change ${points > 0 ? "right" : "wrong"}` }, text);
}

byId("tag-filter").addEventListener("input", showTags);
byId("tag-order").addEventListener("change", showTags);
byId("all-tags").addEventListener("click", ({ target }) => {
  target.ariaExpanded = target.ariaExpanded !== "true";
  showTags();
});
