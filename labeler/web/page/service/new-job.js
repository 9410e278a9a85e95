// From a table to a running job. A trial is the job itself, paused, so its rows are not paid for again.
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { action, caution, counted, doing, hint, labelled, problemLine, send, sleep, table } from "./parts.js";
import { budgetBox, firstResults, priceList, resultsTable } from "./results.js";
import { isGoing, spent } from "./status.js";
import { taskForm } from "./task-form.js";

const TRIAL_ROWS = 5;
const POLL_MS = 300;

const step = (title, ...content) => h("section", { className: "card stack step" }, h("h2", {}, title), content);

function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value !== "") form.append(name, value);
  return form;
}

export async function showNewJob(view, server, signal, earlierJob) {
  // The jobs that trials have made, by their table and task. Going back to an earlier task finds its answers.
  const drafts = new Map();
  let [upload, edition, latest] = [null, 0, null];
  const [problem, outcome] = [problemLine(), h("div", { id: "outcome", className: "stack" })];
  const outdate = () => {
    edition += 1;
    if (outcome.firstChild) fill(outcome, hint("The table or the task has changed. Try it again."));
  };
  const form = taskForm(server, earlierJob && (await get(`jobs/${earlierJob}/task`)), outdate);
  const name = h("input", { id: "name", maxLength: 120 });

  async function attempt(trial) {
    const [task, asked, columns] = [form.task(), edition, form.shownColumns()];
    const [key, show] = [`${upload.number} ${task}`, (...content) => asked === edition && fill(outcome, content)];
    const waiting = (text) => show(h("p", { className: "working", role: "status" }, text));
    try {
      waiting("Reading the table…");
      let job = drafts.has(key) && (await get(`jobs/${drafts.get(key)}`).catch(() => null));
      if (!job) job = await send("jobs", formOf({ task, trial, file: upload.file, encoding: upload.encoding }));
      else if (trial && !isGoing(job)) job = await send(`jobs/${job.id}/resume`, { trial });
      drafts.set(key, (latest = job.id));
      while (isGoing(job) && !signal.aborted && asked === edition) {
        show(h("p", { className: "working", role: "status" }, `Asking ${job.model}…`), job.reason && caution(job.reason));
        await sleep(POLL_MS);
        job = await get(`jobs/${job.id}`);
      }
      if (signal.aborted || asked !== edition) return;
      waiting("Working out the price…");
      const [lines, price] = await Promise.all([firstResults(job.id, TRIAL_ROWS), send(`jobs/${job.id}/estimate`)]);
      show(
        job.state !== "paused" && job.reason && caution(job.reason),
        job.notices.filter((notice) => !upload.notices.includes(notice)).map((notice) => hint(notice)),
        lines.length > 0 && [resultsTable(lines, columns),
          spent(job) !== "Unknown" && hint(`These cost ${spent(job)}, and the job keeps them.`)],
        price.rows > 0 && priceList(price, job),
        starter(job, price));
      outcome.scrollIntoView({ block: "nearest" });
    } catch (error) {
      show();
      throw error;
    }
  }

  function starter(job, price) {
    const isDone = job.progress.done === job.progress.total;
    const [box, refusal] = [!isDone && budgetBox(price, job, server), problemLine()];
    const start = h("button", { id: "start", className: "primary" },
      isDone ? "Open the job" : `Label all ${counted(job.progress.total, "row")}`);
    const onsubmit = (event) => {
      event.preventDefault();
      doing(start, refusal, async () => {
        if (name.value.trim()) await send(`jobs/${job.id}`, { name: name.value }, "PATCH");
        if (!isDone) await send(`jobs/${job.id}/resume`, { budget: box && box.value ? Number(box.value) : null });
        latest = job.id;
        location.hash = `#/jobs/${job.id}/overview`;
      });
    };
    name.placeholder = job.name;
    return h("form", { className: "stack starter", onsubmit },
      h("div", { className: "pair" }, labelled("Name of the job", name),
        box && labelled("Budget, in dollars", box, "The job stops before it would pass this, and can be resumed.")),
      refusal, h("div", { className: "actions" }, start));
  }

  // Only the last trial is kept, and any that has been resumed or reviewed in another tab.
  signal.addEventListener("abort", () => drafts.forEach((id) => {
    if (id !== latest) send(`jobs/${id}?only_a_trial=true`, undefined, "DELETE").catch(() => {});
  }));

  const later = h("div", { className: "stack", hidden: true },
    step("Say what to label", form.element),
    step("Try it, and start",
      server.problem && caution(`no job can make a call: ${server.problem}`),
      h("div", { className: "actions" },
        action("try", `Try it on ${TRIAL_ROWS} rows`, problem, () => attempt(TRIAL_ROWS), "primary"),
        action("price", "Only show the price", problem, () => attempt(0)),
        hint("The rows are drawn at random.")),
      problem, outcome));
  const onTable = (given, preview) => {
    [upload, later.hidden] = [given, !given];
    if (given) form.fitTo(preview);
    outdate();
  };
  fill(view, h("div", { className: "stack narrow" },
    h("h1", {}, "New job"), step("Choose a table", tablePicker(server, onTable)), later));
}

function tablePicker(server, onTable) {
  const [problem, preview] = [problemLine(), h("div", { id: "preview", className: "stack" })];
  const encoding = h("input", { id: "encoding", placeholder: "cp949, cp1252, shift_jis…", onchange: () => read() });
  const askEncoding = Object.assign(labelled("The file's encoding", encoding), { hidden: true });
  const input = h("input", { id: "file", type: "file", onchange: () => choose(input.files[0]) });
  const words = h("span", {}, h("b", {}, "Drop a file here, or choose one"),
    h("small", {}, `CSV, Excel, JSON, JSON Lines or Parquet, up to ${server.max_upload_mib} MiB`));
  const zone = h("label", { className: "drop", ondragover: (event) => event.preventDefault(), ondrop(event) {
    event.preventDefault();
    choose(event.dataTransfer.files[0]);
  } }, input, words);
  let [chosen, number] = [null, 0];

  function choose(file) {
    if (!file) return;
    [chosen, encoding.value, askEncoding.hidden] = [file, "", true];
    read().then(() => (input.value = "")); // The same file can then be chosen again, once it has been mended.
  }

  async function read() {
    const own = (number += 1);
    onTable(null);
    fill(problem);
    fill(preview, h("p", { className: "working", role: "status" }, `Reading ${chosen.name}…`));
    try {
      if (chosen.size > server.max_upload_mib * 2 ** 20) {
        throw new Error(`${chosen.name} is over the ${server.max_upload_mib} MiB that this server takes. Split it.`);
      }
      // A copy, so that what is labelled is what was shown, even if the file is saved again meanwhile.
      const file = (chosen = new File([await chosen.arrayBuffer()], chosen.name));
      const given = { file, encoding: encoding.value.trim() };
      const found = await send("preview", formOf(given));
      if (own !== number) return;
      const names = found.columns.map(({ name }) => name);
      fill(words, h("b", {}, file.name),
        h("small", {}, `${counted(found.total, "row")}, ${counted(names.length, "column")}. Click to choose another.`));
      fill(preview, table(names, found.rows.map((row) => names.map((name) => row[name] ?? ""))),
        found.notices.map((notice) => hint(notice)));
      askEncoding.hidden &&= !found.notices.some((notice) => notice.includes("encoding"));
      zone.classList.add("filled");
      onTable({ ...given, number, notices: found.notices }, found);
    } catch (error) {
      if (own !== number) return;
      fill(words, h("b", {}, chosen.name), h("small", {}, "Click to choose another."));
      fill(preview);
      fill(problem, error.message);
      askEncoding.hidden &&= !error.message.includes("encoding");
    }
  }

  return [zone, problem, preview, askEncoding];
}
