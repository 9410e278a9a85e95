// One job: how it is going, what can be done to it, and what can be had from it.
import { get } from "../api.js";
import { byId, fill, h, language, when } from "../dom.js";
import { stringify } from "../json.js";
import {
  action, caution, confirmed, counted, dollars, download, hint, labelled, live, poll, problemLine, send,
} from "./parts.js";
import { budgetBox, firstResults, priceList, resultsTable } from "./results.js";
import { hasLabels, isGoing, measures, spent, stateOf } from "./status.js";

const POLL_MS = 1000;
const SHOWN_ROWS = 6;
const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines", parquet: "Parquet" };

export async function showOverview(view, job, signal) {
  const [path, problem] = [`jobs/${job.id}`, problemLine()];
  const [server, task] = await Promise.all([get("server"), job.task === "inline" && get(`${path}/task`)]);
  const steer = (id, title, work, className) =>
    action(id, title, problem, async () => (await work(), refresh()), className);
  const orders = {
    pause: steer("pause", "Pause", () => send(`${path}/pause`, {})),
    resume: steer("resume", "Resume", () => resume(job, server), "primary"),
    retry: steer("retry", "Retry failed rows", () => retry(job)),
    cancel: steer("cancel", "Cancel", () => send(`${path}/cancel`, {})),
    rename: steer("rename", "Rename", () => rename(job)),
    remove: steer("delete", "Delete", () => remove(job), "danger"),
  };
  const title = live(h("div", { className: "heading" }), (name, state) =>
    [h("h1", { lang: language(name) }, name), stateOf({ state })]);
  const status = live(h("section", { className: "card stack", id: "job-status" }), details);
  const [next, results] = [nextSteps(job), h("section", { className: "card stack", hidden: true })];
  let resultsAt = "0";

  function draw() {
    const { state, progress } = job;
    title.show(job.name, state);
    status.show(job);
    fill(byId("job-name"), job.name);
    orders.pause.hidden = !isGoing(job);
    orders.resume.hidden = isGoing(job) || progress.done === progress.total;
    orders.retry.hidden = isGoing(job) || progress.done < progress.total || !progress.failed;
    orders.cancel.hidden = ["finished", "failed", "cancelled"].includes(state);
    // A job that was paused at its last row has only to be marked as finished.
    orders.resume.hidden &&= !["paused", "stopped"].includes(state);
    next.hidden = !hasLabels(job);
  }

  if (signal.aborted) return;
  draw();
  fill(view,
    h("div", { className: "title" }, title, h("div", { className: "actions" }, Object.values(orders))),
    problem, status, next, results,
    task && h("details", { className: "card stack" }, h("summary", {}, "The task"), h("pre", {}, stringify(task, 2)),
      h("a", { className: "button", href: `#/new/${job.id}` }, "Use it for another table")));
  const refresh = poll(signal, POLL_MS, async () => {
    job = await get(path);
    if (signal.aborted) return;
    draw();
    const at = job.progress.done ? `${Math.min(job.progress.done, SHOWN_ROWS)} ${job.state}` : "0";
    if (at === resultsAt) return;
    const lines = await firstResults(job.id, SHOWN_ROWS);
    fill(results, h("h2", {}, "The model's first answers"), resultsTable(lines));
    [results.hidden, resultsAt] = [false, at];
  });
}

function details(job) {
  const expiry = job.expires_at && `deleted on ${when(job.expires_at)}, unless it gets a review or a student`;
  return [
    job.reason && caution(job.reason),
    measures(job),
    job.notices.map((notice) => hint(notice)),
    hint([job.task !== "inline" && job.task, job.model, `started ${when(job.created_at)}`, expiry, job.id]
      .filter(Boolean).join(" · ")),
  ];
}

function nextSteps({ id }) {
  const [problem, saved] = [problemLine(), h("p", { id: "saved", className: "hint", role: "status" })];
  const link = (tab, title, className = "") =>
    h("a", { id: `to-${tab}`, className: `button ${className}`, href: `#/jobs/${id}/${tab}` }, title);
  const card = (title, text, buttons, ...more) => h("section", { className: "card stack" },
    h("h2", {}, title), hint(text), h("div", { className: "actions" }, buttons), more);
  const save = ([format, title]) => action(`download-${format}`, title, problem, async () => {
    fill(saved);
    fill(saved, await download(`jobs/${id}/download?format=${format}`));
  });
  return h("div", { className: "cards" },
    card("Review", "Check a random sample and correct it. The figures then say how good all the labels are.",
      [link("audit", "Review rows", "primary"), link("figures", "See the figures")]),
    card("Download", "Your finished rows, with their labels added. A reviewer's answer replaces the model's, and is marked.",
      Object.entries(FORMATS).map(save), saved, problem),
    card("Distil", "Train a small model on these labels. It labels new text on this server, and calls no LLM.",
      link("student", "Open the student")));
}

async function resume(job, server) {
  const price = await send(`jobs/${job.id}/estimate`);
  const box = budgetBox(price, job, server);
  const help = `It counts the ${dollars(job.spend.usd)} spent so far. The job stops before it would pass this.`;
  const given = await confirmed("Resume the job",
    [priceList(price, job), box && labelled("Budget for the whole job, in dollars", box, help)], "Resume");
  if (given) await send(`jobs/${job.id}/resume`, { budget: given.budget ? Number(given.budget) : null });
}

async function retry(job) {
  const text = `The ${counted(job.progress.failed, "failed row")} will be asked for again, and paid for again.`;
  if (await confirmed("Retry the failed rows?", h("p", {}, text), "Retry")) {
    await send(`jobs/${job.id}/resume`, { retry_failed: true });
  }
}

async function rename(job) {
  const box = h("input", { name: "name", value: job.name, maxLength: 120, required: true, pattern: ".*\\S.*" });
  const given = await confirmed("Rename the job", labelled("Name", box), "Rename");
  if (given) await send(`jobs/${job.id}`, given, "PATCH");
}

async function remove(job) {
  const cost = spent(job) === "Unknown" ? "" : `, which cost ${spent(job)},`;
  const text = `Its ${counted(job.progress.done, "labelled row")}${cost} go for good, with any reviews and its student.`;
  if (!(await confirmed(`Delete “${job.name}”?`, h("p", {}, text), "Delete", true))) return;
  await send(`jobs/${job.id}`, undefined, "DELETE");
  await new Promise((left) => (addEventListener("hashchange", left, { once: true }), location.replace("#/jobs")));
}
