// A job's first results, and the price of the rest.
import { call } from "../api.js";
import { count, h } from "../dom.js";
import { parse } from "../json.js";
import { asText, counted, dollars, duration, hint, measure, table } from "./parts.js";

const MOST_COLUMNS = 3;
const LONGEST_TAG = 40;

/** Reads no more of the results than it needs. A row's last line counts. */
export async function firstResults(id, most) {
  const reader = (await call(`jobs/${id}/results?wait=false`)).body.getReader();
  const [decoder, lines] = [new TextDecoder(), new Map()];
  let rest = "";
  while (lines.size < most) {
    const { done, value } = await reader.read();
    if (done) break;
    const whole = (rest + decoder.decode(value, { stream: true })).split("\n");
    rest = whole.pop();
    for (const line of whole.map(parse)) if (lines.size < most || lines.has(line.row)) lines.set(line.row, line);
  }
  reader.cancel();
  return [...lines.values()].sort((a, b) => a.row - b.row);
}

/** Without `columns`, it shows the longest. */
export function resultsTable(lines, columns) {
  const names = [...new Set(lines.flatMap((line) => Object.keys(line.input)))];
  const length = (name) => lines.reduce((sum, line) => sum + asText(line.input[name]).length, 0);
  const longest = names.filter((name) => name !== "id").sort((a, b) => length(b) - length(a)).slice(0, MOST_COLUMNS);
  const shown = names.filter((name) => (columns ?? longest).includes(name));
  return table(["Row", ...shown, "Answer"],
    lines.map((line) => [count(line.row), ...shown.map((name) => asText(line.input[name])), answer(line)]));
}

function answer({ status, output, reason }) {
  if (status !== "ok") return h("span", { className: "failed" }, `${status}: ${reason}`);
  const isObject = output?.constructor === Object;
  const fields = isObject ? Object.entries(output) : [["", output]];
  const value = (given) => (Array.isArray(given) ? (given.length ? given.map(value) : "none")
    : h("span", { className: asText(given).length > LONGEST_TAG ? "" : "chip" }, asText(given)));
  return fields.map(([name, given]) => h("p", {}, fields.length > 1 && h("small", {}, `${name} `), value(given)));
}

export function priceList(price, job) {
  const isKnown = price.likely_usd !== null;
  const range = price.least_usd < price.likely_usd ? `${dollars(price.least_usd)} to ` : "";
  const detail = (text) => h("small", {}, text);
  return [
    h("dl", { className: "measures price" },
      measure("Left to label", counted(price.rows, "row"), detail(counted(price.calls, "call"))),
      measure("Likely cost", isKnown ? range + dollars(price.likely_usd) : "Unknown", detail(`with ${job.model}`)),
      isKnown && measure("At most", dollars(price.most_usd), detail("if all goes badly")),
      price.seconds !== null && measure("Time", duration(price.seconds), detail("at the limits assumed"))),
    h("details", {}, h("summary", {}, "How this was worked out, and the prompt"),
      price.notes.map((note) => hint(note)),
      price.prompt.map(({ role, content }) => [hint(role), h("pre", {}, asText(content))])),
  ];
}

/** Half as much again as is likely, since calls in flight are held at their worst cost. */
export function budgetBox(price, job, server) {
  const roomy = Math.ceil(100 * (job.spend.usd + job.spend.unconfirmed_usd + 1.5 * price.likely_usd) + 5) / 100;
  const wanted = job.state !== "stopped" && job.budget !== null && job.budget !== server.budget ? job.budget : roomy;
  return price.likely_usd !== null && h("input", {
    id: "budget", name: "budget", type: "number", inputMode: "decimal", min: 0, step: "any",
    max: server.budget ?? undefined, required: job.budget !== null, value: Math.min(wanted, server.budget ?? Infinity),
  });
}
