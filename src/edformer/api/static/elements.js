// Builds the page's elements. Strings only ever become text nodes, so no id or tag is read as markup.

export const byId = (id) => document.getElementById(id);
export const html = (tag, ...contents) => fill(document.createElement(tag), ...contents);
export const svg = (tag, ...contents) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...contents);

export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, noun = "") => `${number.toLocaleString("en")} ${noun}${noun && number !== 1 ? "s" : ""}`.trim();

/** A bar and its figure. It slides from an earlier share, if there is one. */
export function bar(share, earlier = share) {
  const filled = html("span");
  filled.style.width = percent(share);
  if (earlier !== share && !matchMedia("(prefers-reduced-motion)").matches) {
    filled.animate({ width: [percent(earlier), percent(share)] }, { duration: 400, easing: "ease-out" });
  }
  return [html("span", { class: "bar" }, filled), html("span", { class: "chance" }, percent(share))];
}

function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
