// The list of learners, searched by the words of an id.

import { linkTo, remember, visit } from "./address.js";
import { get, queryOf } from "./api.js";
import { badge, byId, count, link, on, row } from "./elements.js";
import { findLearner, tidy } from "./lookup.js";
import { RemotePages } from "./pager.js";
import { Panel, SETTLE_MS } from "./panel.js";
import { dayAndHour } from "./time.js";
import { looksLikeTrial } from "./trial.js";

const PAGE = 25; // learners

const search = byId("learner-search");
const pages = new RemotePages("learners-pager", "Learners", new Panel("learners-panel"), draw);

let isByPrefix = false; // the service searches only so many ids, so in a larger store the text must begin the id

export function openLearners({ search: typed = "" }) {
  search.value = typed;
  list();
}

/** With `open`, a learner who has exactly the typed id is opened. */
function list({ open = false, delay = 0 } = {}) {
  const typed = search.value, text = tidy(typed);
  const read = async (cursor, signal) => {
    remember({ search: text });
    const exact = open && cursor === null && (await findLearner(typed, signal));
    if (exact) visit({ learner: exact.user_id }); // which abandons this load
    const { users, next } = await readPage(text, { limit: PAGE, cursor }, signal);
    return { items: users, next };
  };
  pages.show(read, { delay });
}

async function readPage(text, page, signal) {
  try {
    if (!isByPrefix) return await get(`users?search=${encodeURIComponent(text.toWellFormed())}&${queryOf(page)}`, {}, signal);
  } catch (error) {
    if (error.status !== 413) throw error;
    isByPrefix = true;
  }
  return get("users", { prefix: text, ...page }, signal);
}

function draw(users) {
  const prefix = tidy(search.value);
  byId("learners").replaceChildren(
    ...users.map(({ user_id: id, events, last_time: last }) =>
      row([link(linkTo({ learner: id }), id), looksLikeTrial(id) ? badge("unseen", "Trial") : ""], count(events), dayAndHour(last)),
    ),
  );
  byId("learners").closest("table").hidden = !users.length;
  byId("as-class").hidden = !users.length || !users.every((user) => String(user.user_id).startsWith(prefix));
  byId("as-class").href = linkTo({ view: "class", prefix });
  const none = prefix
    ? `No learner’s id ${isByPrefix ? `starts with “${prefix}”. Capitals count` : `has “${prefix}”`}.`
    : "There are no learners yet. They appear when your product sends their answers. Meanwhile, answer as a trial learner.";
  byId("learners-note").textContent = users.length ? "" : none;
}

on("learner-search", "input", () => list({ delay: SETTLE_MS }));
on("lookup", "submit", () => list({ open: true }));
