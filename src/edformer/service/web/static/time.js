// Times as a reader sees them. A log's clock may be the calendar's, may count from a start of its own, or
// may be absent.

const DAY = 86_400_000; // ms
export const WEEK = 7 * DAY;
const MONTH = 30 * DAY;

const DATE = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric" });
const SHORT_DATE = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
const HOUR = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const HOUR_FROM_START = new Intl.DateTimeFormat("en-GB", { timeStyle: "short", timeZone: "UTC" });

export const isDate = (time) => time !== null && time >= Date.UTC(1990) && time < Date.UTC(2200);

export function day(time) {
  if (time === null) return "–";
  return isDate(time) ? DATE.format(Number(time)) : `day ${(Math.floor(time / DAY) + 1).toLocaleString("en")}`;
}

export const dayAndHour = (time) => (time === null ? "–" : `${day(time)}, ${hour(time)}`);

/** A short label for an axis that covers `span` ms. */
export function tick(time, span) {
  if (span < DAY) return hour(time);
  const label = isDate(time) && span < 365 * DAY ? SHORT_DATE.format(time) : day(time);
  return span < 4 * DAY ? `${label}, ${hour(time)}` : label;
}

/**
 * The moments at which a learner can be shown, the default first. `last` is the time of their last event.
 * An `at` of null leaves the moment to the service, which takes that event's.
 */
export function learnerMoments(last) {
  if (last === null) return [];
  const lastEvent = { key: "last", label: "Last event", at: null };
  if (isDate(last)) return [...calendarMoments(Math.max(Date.now(), last)), lastEvent];
  return [
    lastEvent,
    { key: "day", label: "A day later", at: last + DAY },
    { key: "week", label: "A week later", at: last + WEEK },
    { key: "month", label: "A month later", at: last + MONTH },
  ];
}

export const classMoments = () => [...calendarMoments(Date.now()), { key: "last", label: "Each learner’s last event", at: null }];

/** Fills a `select` with the moments, and gives the one with the key, or else the first. */
export function offerMoments(select, moments, key) {
  const chosen = moments.find((moment) => moment.key === key) ?? moments[0];
  select.replaceChildren(...moments.map((moment) => new Option(moment.label, moment.key, false, moment === chosen)));
  select.closest("label").hidden = moments.length < 2;
  return chosen ?? { at: null };
}

function calendarMoments(now) {
  return [
    { key: "now", label: "Now", at: now },
    { key: "week", label: "In a week", at: now + WEEK },
    { key: "month", label: "In a month", at: now + MONTH },
  ];
}

const hour = (time) => (isDate(time) ? HOUR.format(Number(time)) : HOUR_FROM_START.format(time % DAY));
