// Reads the skills of a class, a few learners a request. A class is a stored one, the ids with one prefix, or a pasted list.

import { scope } from "./access.js";
import { get, request } from "./api.js";
import { learnersIn } from "./pasted.js";
import { isDate } from "./time.js";
import { looksLikeTrial } from "./trial.js";

// A cell is one skill of one learner, and about 150 bytes of a reply.
const BATCH = { learners: 50, cells: 50_000 }; // in a request
const ROUND = { learners: 500, cells: 250_000 }; // before the reader is asked whether to go on

export class Roster {
  /**
   * Each has its `id`, its practised `skills` by id, the `time` at which it is shown, and that time as `at`
   * unless it is that of the last answer.
   */
  learners = [];
  unknown = [];
  remark = "";
  #pasted;
  #waiting = [];
  #cursor; // of the next page of ids: undefined before the first, and null after the last
  #prefix;
  #at;

  /** `at` is a date, or null. A learner whose clock is not the calendar's is shown at their last answer. */
  constructor({ prefix, pasted, members }, catalogue, at) {
    if (members) [this.#waiting, this.#cursor] = [[...members], null];
    this.#pasted = pasted;
    this.#prefix = prefix;
    this.#at = at;
    const size = ({ learners, cells }) => Math.max(1, Math.min(learners, Math.floor(cells / catalogue.skills.length)));
    this.batch = Math.min(size(BATCH), catalogue.max_learners);
    this.round = size(ROUND);
  }

  get complete() {
    return this.#cursor === null && !this.#waiting.length;
  }

  /** Reads on until it has `goal` learners. After a failure, another call goes on where this one stopped. */
  async read(goal, signal, onProgress) {
    while (!this.complete && this.learners.length < goal) {
      if (this.#waiting.length) await this.#readSkills(Math.min(this.batch, goal - this.learners.length), signal);
      else await this.#readIds(signal);
      signal.throwIfAborted();
      onProgress(this.learners.length);
    }
  }

  /** Sends `body` about all of `ids`, a batch at a time, and gives the replies' learners. */
  async ask(path, ids, body, signal) {
    const learners = [];
    for (let start = 0; start < ids.length; start += this.batch) {
      learners.push(...(await request("POST", path, { user_ids: ids.slice(start, start + this.batch), ...body }, signal)).learners);
    }
    return learners;
  }

  async #readIds(signal) {
    if (this.#pasted) {
      const inScope = (id) => id.startsWith(scope()?.prefix ?? "");
      const known = async (ids) => new Set((await this.ask("skills", ids.filter(inScope), {}, signal)).map((one) => one.user_id));
      ({ ids: this.#waiting, remark: this.remark } = await learnersIn(this.#pasted, known));
      this.#cursor = null;
      return;
    }
    const { users, next } = await get("users", { prefix: this.#prefix, limit: this.round, cursor: this.#cursor }, signal);
    this.#waiting = users.map((user) => user.user_id).filter((id) => !looksLikeTrial(id));
    this.#cursor = next;
  }

  async #readSkills(size, signal) {
    const { learners, unknown } = await request("POST", "skills", { user_ids: this.#waiting.slice(0, size) }, signal);
    const dated = learners.filter((one) => isDate(lastAnswer(one)) && lastAnswer(one) < this.#at);
    const asked = await this.ask("skills", dated.map((one) => one.user_id), { at: this.#at }, signal);
    const later = new Map(asked.map((one) => [one.user_id, one]));
    this.#waiting.splice(0, size);
    this.unknown.push(...unknown);
    for (const learner of learners) {
      const id = learner.user_id, at = later.has(id) ? this.#at : null;
      const practised = (later.get(id) ?? learner).skills.filter(({ status }) => status !== "unseen");
      this.learners.push({ id, at, time: at ?? lastAnswer(learner), skills: new Map(practised.map((skill) => [skill.id, skill])) });
    }
  }
}

const lastAnswer = ({ skills }) => skills.reduce((latest, skill) => Math.max(latest, skill.last_time ?? latest), -Infinity);
