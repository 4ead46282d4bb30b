// Builds the page's elements. Strings only ever become text nodes, so no id, name or title is read as markup.

export const byId = (id) => document.getElementById(id);
export const html = (tag, ...contents) => fill(document.createElement(tag), ...contents);
export const svg = (tag, ...contents) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...contents);

export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, noun = "") => `${number.toLocaleString("en")} ${noun}${noun && number !== 1 ? "s" : ""}`.trim();

export const note = (...contents) => html("span", { class: "note" }, ...contents);
export const badge = (kind, text) => html("span", { class: `badge ${kind}` }, text);
export const link = (href, text) => html("a", { class: "id", href }, text);
export const row = (...cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, ...[cell].flat())));

/** A bar and its figure. */
export function bar(share) {
  const filled = html("span");
  filled.style.width = percent(share);
  return html("span", { class: "measure" }, html("span", { class: "bar" }, filled), html("b", { class: "chance" }, percent(share)));
}

/** The first few items with commas between them, and a button that shows the rest. Paper shows them all. */
export function some(items, draw, most = 4) {
  const listed = (part) => part.flatMap((item) => [", ", draw(item)]), first = listed(items.slice(0, most)).slice(1);
  if (items.length <= most) return first;
  const rest = html("span", { class: "rest", tabindex: -1 }), label = `and ${count(items.length - most)} more`;
  const button = html("button", { type: "button", class: "link more" }, label), more = html("span", {}, " ", button);
  const show = () => more.replaceWith(fill(rest, {}, ...listed(items.slice(most))));
  button.addEventListener("click", () => {
    show();
    rest.focus();
  });
  return [...first, more];
}

export function showFigures(list, figures) {
  list.replaceChildren(
    ...Object.entries(figures).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
}

/** On a narrow screen, the card that a control changes is not beside it, and may be out of sight. */
export function revealUnlessBeside(card, control) {
  if (card.getBoundingClientRect().left > control.getBoundingClientRect().left) return;
  card.tabIndex = -1;
  card.focus({ preventScroll: true });
  card.scrollIntoView();
}

export function on(id, type, action) {
  byId(id).addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    action(event);
  });
}

/**
 * For a button that writes. The second click of a double click, or a key that is held down, does nothing,
 * even if another button has taken the place of the first by then.
 */
export function onSinglePress(button, action) {
  button.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  button.addEventListener("click", (event) => event.detail > 1 || action());
}

function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
