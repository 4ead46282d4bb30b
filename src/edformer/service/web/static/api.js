// Requests to the service. Paths are relative, so the page also works under a proxy's prefix.

import { key } from "./access.js";
import { inPlainWords } from "./refusals.js";

const PATIENCE_MS = 60_000;
const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
const NO_REPLY = 0;

export class Refusal extends Error {
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may well succeed in a moment. */
  get temporary() {
    return [NO_REPLY, 429, 502, 503, 504].includes(this.status);
  }
}

/** Browsers rewrite these two in a path, however they are encoded. */
export const fitsPath = (id) => id !== "." && id !== "..";

export function pathTo(collection, id) {
  if (!fitsPath(id)) throw new Refusal(`A browser cannot put the id “${id}” in an address.`);
  return `${collection}/${encodeURIComponent(id)}`;
}

/** Leaves out the fields that are absent or empty. */
export function queryOf(fields) {
  return new URLSearchParams(Object.entries(fields).filter(([, value]) => (value ?? "") !== "")).toString();
}

export function get(path, fields = {}, signal = undefined) {
  const query = queryOf(fields);
  return request("GET", query ? `${path}?${query}` : path, undefined, signal);
}

export async function request(method, path, body, signal) {
  const { ok, status, text, isJson } = await send(method, path, JSON.stringify(body), signal);
  const reply = isJson && text ? parse(text) : null;
  if (!ok) throw new Refusal(inPlainWords(status, reply), status);
  return reply;
}

/** Gives any reply, as it came. */
export async function send(method, path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, one a character.
  if (key() !== null) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key()))}`;
  const stop = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]);
  try {
    const response = await fetch(path, { method, headers, body, signal: stop, cache: "no-store" });
    const isJson = response.headers.get("Content-Type") === "application/json";
    return { ok: response.ok, status: response.status, text: await response.text(), isJson };
  } catch {
    throw new Refusal("The service does not answer.", NO_REPLY);
  }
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

/** An integer that a double would round becomes text, which to the service is the same id. */
function parse(json) {
  const isLong = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (isLong(token) ? `"${token}"` : token)));
}
