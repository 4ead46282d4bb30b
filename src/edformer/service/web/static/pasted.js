// Finds the learners in what somebody pasted: ids one a line or side by side, or a table with a column of them.

import { tidy } from "./lookup.js";

const LONGEST_ID = 256; // characters
const SEPARATORS = ["\t", ";", ",", " "]; // in the order in which they are tried

/**
 * An id may itself hold a comma or a space, so only the service can tell how the text is meant. `known` takes
 * texts, and gives the set of those that are learners. This gives the `ids`, and a `remark` on how they were read.
 */
export async function learnersIn(text, known) {
  const lines = text.split(/[\r\n]+/).filter(tidy);
  const separators = SEPARATORS.filter((one) => lines.some((line) => tidy(line).includes(one)));
  const whole = lines.map((line) => [unquoted(line)]);
  if (!separators.length) return { ids: distinct(whole.flat()), remark: "" };

  const tables = separators.map((one) => lines.map((line) => cellsOf(line, one)));
  const mixed = lines.map((line) => line.split(/[\s,;]+/).map(unquoted));
  const learners = await known(distinct([whole, ...tables, mixed].flat(2)).filter((id) => id.length <= LONGEST_ID));
  const found = (ids) => ids.filter((id) => learners.has(id)).length;
  const split = (rows) => rows.map((cells, at) => (found(whole[at]) ? whole[at] : cells));
  const readings = [...tables, mixed].map((rows, at) => read(split(rows), separators[at] === "\t", found));
  // A line that is a learner's id is never split, and without another find none is.
  const [best] = [{ ids: distinct(whole.flat()), remark: "" }, ...readings].sort((a, b) => found(b.ids) - found(a.ids));
  const isTable = tables.length && readings[0].remark && found(readings[0].ids) * 2 >= lines.length;
  return isTable ? readings[0] : best;
}

/** Several lines are a table if tabs part their cells, if they are taller than wide, or if a column has no learner. */
function read(rows, byTabs, found) {
  const width = Math.max(...rows.map((cells) => cells.findLastIndex(Boolean) + 1));
  const columns = Array.from({ length: Math.min(width, 100) }, (_, at) => distinct(rows.map((cells) => cells[at])));
  const counts = columns.map(found), best = counts.indexOf(Math.max(...counts));
  const isEven = rows.every((cells) => cells.length === rows[0].length);
  if (rows.length < 2 || width < 2 || !(byTabs || (isEven && (rows.length > width || counts.includes(0))))) {
    return { ids: distinct(rows.flat()), remark: "" };
  }
  return { ids: columns[best], remark: `The ids were taken from column ${best + 1}.` };
}

/** A separator inside quotes belongs to its cell. */
const cellsOf = (line, separator) => line.split(new RegExp(`${separator}(?=(?:[^"]*"[^"]*")*[^"]*$)`)).map(unquoted);
const unquoted = (cell) => tidy(cell).replace(/^"(.*)"$/, (_, inside) => inside.replaceAll('""', '"'));
const distinct = (ids) => [...new Set(ids.filter(Boolean))];
