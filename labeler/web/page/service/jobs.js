// The list of jobs.
import { get, withQuery } from "../api.js";
import { count, fill, h, language, when } from "../dom.js";
import { caution, counted, live, poll, sentence } from "./parts.js";
import { bar, spent, stateOf } from "./status.js";

const POLL_MS = 1000;
const PAGE = 20;
const STEPS = {
  "Upload a table": "CSV, Excel, JSON Lines or Parquet.",
  "Say what to label": "Try it on five rows, and see the price before you start.",
  "Review and download": "Correct what is wrong, and see how good the labels are.",
  "Distil a student": "A small model that labels new text here, at no cost.",
};

// Kept while a job is open, so that going back finds the same page.
const wanted = { search: "", one_row: "false", offset: 0 };

export function showJobs(view, server, signal) {
  const [rows, list] = [new Map(), h("div", { className: "card job-list" })];
  const change = (changes) => (Object.assign(wanted, { offset: 0 }, changes), refresh());
  const option = (value, text) => h("option", { value, selected: value === wanted.one_row }, text);
  const tools = h("div", { className: "tools" },
    h("input", { id: "job-search", type: "search", placeholder: "Search", maxLength: 200,
      "aria-label": "Search the jobs", value: wanted.search, oninput: ({ target }) => change({ search: target.value }) }),
    h("select", { id: "job-kind", "aria-label": "Which jobs", onchange: ({ target }) => change({ one_row: target.value }) },
      option("false", "Jobs"), option("true", "One-row calls")));
  const turn = (id, title, by) => h("button", { id, onclick: () => change({ offset: wanted.offset + by }) }, title);
  const [newer, older, place] = [turn("newer", "Newer", -PAGE), turn("older", "Older", PAGE), h("span")];
  const pager = h("div", { className: "pager hint" }, place, newer, older);
  const empty = live(h("div"), (isFirst, isSearch) => (isFirst ? welcome()
    : h("p", { className: "card empty" }, isSearch ? "No job has all those words." : "There are none of this kind.")));

  const refresh = poll(signal, POLL_MS, async () => {
    const path = () => withQuery("jobs", { ...wanted, limit: PAGE });
    const asked = path();
    const { jobs, total } = await get(asked);
    const isFirst = !total && !(await get("jobs?limit=1")).total;
    if (asked !== path()) return;
    if (total && !jobs.length) return change({ offset: PAGE * Math.floor((total - 1) / PAGE) });
    if (!list.isConnected) {
      fill(view,
        h("div", { className: "title" }, h("h1", {}, "Jobs"),
          h("a", { id: "new-job", className: "button primary", href: "#/new" }, "New job")),
        server.problem && caution(`no job can make a call: ${server.problem}`), tools, list, empty, pager);
    }
    update(list, rows, jobs);
    empty.show(isFirst, Boolean(wanted.search));
    [tools.hidden, list.hidden, empty.hidden, pager.hidden] = [isFirst, !total, total > 0, total <= PAGE];
    [newer.disabled, older.disabled] = [!wanted.offset, wanted.offset + PAGE >= total];
    fill(place, `${count(wanted.offset + 1)} to ${count(wanted.offset + jobs.length)} of ${count(total)}`);
  });
}

/** The links stay in place, so that polling does not take the focus away. */
function update(list, rows, jobs) {
  for (const [id, row] of rows) {
    if (!jobs.some((job) => job.id === id) && rows.delete(id)) row.remove();
  }
  jobs.forEach((job, position) => {
    if (!rows.has(job.id)) {
      rows.set(job.id, live(h("a", { className: "job", href: `#/jobs/${job.id}/overview` }), summary));
      list.insertBefore(rows.get(job.id), list.children[position] ?? null);
    }
    rows.get(job.id).show({ ...job, rate: null });
  });
}

function summary(job) {
  const { done, total, failed } = job.progress;
  return [
    h("div", {}, h("b", { lang: language(job.name) }, job.name),
      h("small", {}, [job.task !== "inline" && job.task, job.model, when(job.created_at)].filter(Boolean).join(" · "))),
    h("div", {}, stateOf(job)),
    h("div", {}, bar("Progress", done, total),
      h("small", {}, `${count(done)} of ${counted(total, "row")}`, failed > 0 && `, ${count(failed)} failed`)),
    h("div", { className: "spent" }, spent(job)),
    job.reason && h("small", { className: "reason" }, sentence(job.reason)),
  ];
}

function welcome() {
  return h("div", { className: "card welcome" },
    h("h2", {}, "Label a table with an LLM"),
    h("ol", {}, Object.entries(STEPS).map(([title, text]) => h("li", {}, h("b", {}, title), h("small", {}, text)))),
    h("a", { className: "button primary", href: "#/new" }, "Start your first job"));
}
