// A job's status, as the list and the job's own page show it.
import { count, h } from "../dom.js";
import { counted, dollars, duration, measure } from "./parts.js";

export const isGoing = (job) => ["queued", "running"].includes(job.state);
export const hasLabels = (job) => job.progress.done > job.progress.failed;
export const stateOf = (job) => h("span", { className: `state ${job.state}` }, job.state);
export const bar = (name, value, max) => max > 0 && h("progress", { max, value, "aria-label": name });

export function spent({ spend }) {
  return spend.calls > 0 && spend.unpriced_calls === spend.calls ? "Unknown" : dollars(spend.usd);
}

export function measures(job) {
  const { done, total, failed } = job.progress;
  const pace = job.rate?.rows_per_minute;
  return [
    h("dl", { className: "measures" },
      measure("Progress", `${count(done)} of ${counted(total, "row")}`, bar("Progress", done, total),
        pace > 0 && h("small", {}, `${duration((60 * (total - done)) / pace)} left`)),
      rate(job.rate),
      spending(job),
      measure("Failures", failed ? `${count(failed)} of ${counted(done, "row")}` : "None")),
    failed > 0 && h("ul", { className: "failures" },
      Object.entries(job.failures).map(([reason, rows]) => h("li", {}, h("b", {}, count(rows)), ` ${reason}`))),
  ];
}

function rate(rate) {
  if (!rate) return measure("Rate", "Not running");
  const { server_requests_per_minute: all, limit_requests_per_minute: limit } = rate;
  const detail = limit ? `all jobs use ${count(all)} of a limit of ${count(limit)}` : "no request limit known yet";
  const tokens = rate.limit_tokens_per_minute ? `; limit of ${count(rate.limit_tokens_per_minute)} tokens` : "";
  return measure("Requests a minute", count(rate.requests_per_minute), bar("Rate", all, limit),
    h("small", {}, detail + tokens));
}

function spending(job) {
  const { spend, budget } = job;
  const details = [
    counted(spend.calls, "call"),
    spend.unpriced_calls > 0 && `${count(spend.unpriced_calls)} with no price`,
    spend.unconfirmed_usd > 0 && `up to ${dollars(spend.unconfirmed_usd)} unconfirmed`,
  ];
  return measure("Spend", spent(job) + (budget === null ? "" : ` of ${dollars(budget)}`),
    bar("Spend", spend.usd, budget), h("small", {}, details.filter(Boolean).join(", ")));
}
