// Requests to the service. Paths are relative, so the page also works under a proxy's prefix.

const KEY = "edformer-key";
const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);

export function learnerPath(id) {
  if (id === "." || id === "..") throw new Refusal(`A browser cannot put the id “${id}” in an address.`);
  return `users/${encodeURIComponent(id)}`;
}

export async function request(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, one a character.
  if (hasKey()) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY)))}`;
  let response, text;
  try {
    response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: "no-store" });
    text = await response.text();
  } catch {
    throw new Refusal("The service does not answer.");
  }
  const reply = response.headers.get("Content-Type") === "application/json" && text ? parse(text) : null;
  if (!response.ok) throw new Refusal(reply?.error ?? `HTTP ${response.status}`, response.status);
  return reply;
}

/** The reply, or null for a 404. */
export async function unlessMissing(reply) {
  try {
    return await reply;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** Wraps an async function so that a call settles only if no later call has begun. */
export function latestOnly(load) {
  let latest;
  return (...values) =>
    new Promise((resolve, reject) => {
      const mine = (latest = load(...values));
      mine.then(
        (value) => mine === latest && resolve(value),
        (error) => mine === latest && reject(error),
      );
    });
}

/** An integer that a double would round becomes text, which to the service is the same id. */
function parse(json) {
  const isLong = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (isLong(token) ? `"${token}"` : token)));
}
