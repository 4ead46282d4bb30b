// One learner's side of a tutor, for Node 18 or later. Answers wait in a file until the service has them.
// `npx openapi-typescript URL/openapi.json -o api.d.ts` makes the types, and `tsc` then checks this file.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("./api.js").components["schemas"]} Schemas */

const TEMPORARY = [408, 429, 502, 503, 504];
const ATTEMPTS = 4, BATCH = 100;

export class Tutor {
  /** @type {Schemas["AnsweredRow"][]} */
  waiting;
  /** @type {{event: Schemas["AnsweredRow"], error: string}[]} Answers that the service will never take. */
  refused = [];
  /** @type {Promise<unknown>} */
  #sending = Promise.resolve();

  /** @param {{url: string, token: string, userId: string | number, file: string}} options */
  constructor(options) {
    this.options = options;
    this.waiting = existsSync(options.file) ? JSON.parse(readFileSync(options.file, "utf8")) : [];
  }

  /** Asks for several questions, so that there are some to go on with offline. It gives none while offline. */
  async next(count = 10) {
    await this.send();
    /** @type {Schemas["NextRequest"]} */
    const request = { user_id: this.options.userId, count, timestamp: Date.now() };
    const reply = await this.#post("next", request);
    if (reply && !reply.ok) throw new Error(reply.body.error);
    return /** @type {Schemas["NextReply"] | undefined} */ (reply?.body)?.questions ?? [];
  }

  /**
   * The row id and the time are fixed now. So the answer counts once, in its place, whenever it arrives.
   * @param {string | number} question
   * @param {boolean} right
   */
  answer(question, right) {
    const answered = { content_id: question, answered_correctly: Number(right), timestamp: Date.now() };
    this.waiting.push({ user_id: this.options.userId, row_id: randomUUID(), ...answered });
    this.#save();
  }

  /** Gives whether nothing waits any more. It throws if the token is refused, and the answers then stay. */
  send() {
    const sent = this.#sending.then(() => this.#sendAll());
    this.#sending = sent.catch(() => {});
    return sent;
  }

  async #sendAll() {
    while (this.waiting.length) {
      /** @type {Schemas["EventsRequest"]} */
      const request = { events: this.waiting.slice(0, BATCH) };
      const reply = await this.#post("events", request);
      if (!reply) return false;
      const place = [409, 422].includes(reply.status) && /^events\[(\d+)\]/.exec(reply.body.field);
      if (reply.ok) this.waiting.splice(0, request.events.length);
      else if (place) this.refused.push({ event: this.waiting.splice(Number(place[1]), 1)[0], error: reply.body.error });
      else throw new Error(reply.body.error);
      this.#save();
    }
    return true;
  }

  /**
   * Gives null if the service cannot be reached just now.
   * @param {string} route
   * @param {object} request
   * @returns {Promise<{ok: boolean, status: number, body: any} | null>}
   */
  async #post(route, request) {
    const headers = { Authorization: `Bearer ${this.options.token}`, "Content-Type": "application/json" };
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      if (attempt) await sleep(Math.random() * 100 * 2 ** attempt);
      try {
        const options = { method: "POST", headers, body: JSON.stringify(request), signal: AbortSignal.timeout(10_000) };
        const reply = await fetch(`${this.options.url}/${route}`, options);
        if (!TEMPORARY.includes(reply.status)) return { ok: reply.ok, status: reply.status, body: await reply.json() };
      } catch {
        // The request or its reply was lost. Either way, it is safe to send again.
      }
    }
    return null;
  }

  /** Renaming keeps the file whole if the program is killed. */
  #save() {
    writeFileSync(`${this.options.file}.new`, JSON.stringify(this.waiting));
    renameSync(`${this.options.file}.new`, this.options.file);
  }
}
