// A job's student: training it, trying it, and its report.
import { call, get } from "../api.js";
import { fill, h, when } from "../dom.js";
import { action, caution, counted, download, hint, live, poll, problemLine, send } from "./parts.js";
import { hasLabels, isGoing } from "./status.js";
import { textTrial } from "./try-text.js";

const POLL_MS = 1500;

export async function showStudent(view, job, signal) {
  const [path, problem] = [`jobs/${job.id}/student`, problemLine()];
  const order = (id, title, route, className) =>
    action(id, title, problem, async () => (await send(route, {}), refresh()), className);
  const [train, stop] = [order("train", "", path, "primary"), order("stop-training", "Stop", `${path}/cancel`)];
  const save = action("download-student", "Download the model", problem, () => download(`${path}/model`));
  const about = live(h("section", { id: "training", className: "card stack" }), describe);
  const made = h("div", { className: "stack" });
  let shownAt = null;

  const refresh = poll(signal, POLL_MS, async () => {
    const [status, now] = await Promise.all([get(path), get(`jobs/${job.id}`)]);
    const isTraining = ["queued", "running"].includes(status.training);
    about.show(status, isGoing(now), hasLabels(now) && now.progress.done - now.progress.failed);
    fill(train, status.student ? "Train again" : "Train a student");
    train.className = status.student && !status.is_outdated ? "" : "primary";
    [train.hidden, stop.hidden, save.hidden] = [isTraining, !isTraining, !status.student];
    train.disabled = isGoing(now) || !hasLabels(now);
    if (!about.isConnected) {
      fill(view, h("div", { className: "stack narrow" },
        h("div", { className: "title" }, h("h1", {}, "Student"), h("div", { className: "actions" }, save, train, stop)),
        problem, about, made));
    }
    if (status.trained_at === shownAt) return;
    fill(made, status.student && textTrial(status.student, `${path}/predict`),
      status.has_report && (await report(`${path}/report`, signal)));
    shownAt = status.trained_at;
  });
}

function describe({ training, reason, student, trained_at, is_outdated, has_report, notices }, isRunning, rows) {
  const isTraining = ["queued", "running"].includes(training);
  const fields = student && [...new Set(student.labels.map(({ field }) => field))].join(", ");
  return [
    student
      ? h("p", {}, "It learned ", h("b", {}, fields), " from ", h("b", {}, student.columns.join(", ")),
        ` of ${counted(student.rows, "row")}, on ${when(trained_at)}.`)
      : h("p", {}, "A student is a small model that learns from this job's labels and the reviewers' corrections. "
        + "It then labels new text on this server, with no LLM and at no cost."),
    !student && !training && rows > 0 && hint(`There are ${counted(rows, "labelled row")}. Some are held out, to score `
      + "it on. A few thousand rows take some minutes, and you can leave this page meanwhile."),
    isTraining && [h("p", { className: "working", role: "status" }, training === "queued" ? "Waiting…" : "Training…"),
      hint(reason)],
    training && !isTraining && h("p", { className: "problem" }, reason[0].toUpperCase() + reason.slice(1)),
    is_outdated && !isTraining && caution("labels or reviews have come since. Train again to learn from them."),
    isRunning && !isTraining && hint("To train, wait until the job ends, or pause it."),
    !rows && !isRunning && hint("The job has no labels to learn from yet."),
    student && !has_report && [caution("it has no report, so nothing shows how good it is."), notices.map((n) => hint(n))],
  ];
}

/** The report is a page of its own, in which no script runs. The frame grows with it. */
async function report(path, signal) {
  const src = URL.createObjectURL(await (await call(path)).blob());
  signal.addEventListener("abort", () => URL.revokeObjectURL(src));
  const frame = h("iframe", { id: "report", title: "The student's report", sandbox: "allow-same-origin", src, onload() {
    const page = frame.contentDocument.documentElement;
    const fit = () => (frame.style.height = `${Math.ceil(page.getBoundingClientRect().height)}px`);
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(page);
    fit();
  } });
  return h("section", { className: "card report" }, frame);
}
