import { call, get } from "../api.js";
import { count, fill, h, showProblem, when } from "../dom.js";

const TERMS = {
  Precision: "Of the rows that the judge gave the label, the share that deserve it.",
  Recall: "Of the rows that deserve the label, the share that the judge found.",
  F1: "Precision and recall of spans in one figure. A span is right if its start, end and type all are.",
  Kappa: "Agreement beyond chance: 0 is none, 1 is complete.",
  "Corrected rate": "How common the label is among all these rows, allowing for the judge's errors.",
  undefined: "The sample holds no row that the figure could be worked out from.",
};

const LONGEST_TABLE = 12;

const decimal = (number) => number.toFixed(2).replace("-0.00", "0.00");
const percent = (number) => `${(100 * number).toFixed(1)}%`;

export async function showFigures(view, { id, progress }, signal, reviewsOf = id) {
  const job = `jobs/${id}`;
  const [audit, { jobs }] = await Promise.all([get(`${job}/audit?reviews=${reviewsOf}`), get("jobs?limit=200&one_row=false")]);
  const notice = h("p", { id: "examples-notice", role: "status" });
  fill(view,
    h("h1", {}, "How good is the judge?"),
    choiceOfReviews(id, reviewsOf, jobs),
    h("p", { id: "meaning" }, audit.meaning),
    progress.done < progress.total && h("p", { className: "caution" },
      `Only ${count(progress.done)} of the job's ${count(progress.total)} rows are done. The figures are of those.`),
    audit.warnings.map((warning) => h("p", { className: "caution" }, warning)),
    audit.sampled > 0 && audit.slices.map(slice),
    audit.wrong > 0 && wrongRows(audit),
    audit.reviewers.map(reviewerPair),
    audit.notes.map((note) => h("p", { className: "hint" }, note)),
    audit.sampled > 0 && h("dl", { className: "terms" },
      Object.entries(TERMS).filter(([term]) => term !== "F1" || audit.slices[0].spans.length).map(([term, meaning]) => [h("dt", {}, term), h("dd", {}, meaning)])),
    h("div", { className: "actions" },
      h("a", { className: "button primary", href: `#/jobs/${reviewsOf}/audit` }, "Review the random sample"),
      h("button", { id: "export", onclick: () => download(reviewsOf, notice) }, "Download few-shot examples")),
    notice);
}

/** Only the user can tell whether another job asked the same question of its rows. */
function choiceOfReviews(id, chosen, jobs) {
  const others = jobs.filter((job) => job.id !== id && (job.id === chosen || job.progress.done > 1));
  const option = (value, text) => h("option", { value, selected: value === chosen }, text);
  const onchange = ({ target }) => (location.hash = `#/jobs/${id}/figures/${target.value}`);
  return others.length > 0 && h("label", { className: "about" }, "Against the reviews of",
    h("select", { id: "reviews-of", onchange }, option(id, "this job"),
      others.map((job) => option(job.id, [job.name, job.model, when(job.created_at)].join(" · ")))));
}

function slice(part) {
  const labels = part.labels.filter((label) => label.sampled);
  const titles = ["Positives", "Precision", "Recall", "Kappa", "Judge's rate", "Corrected rate"];
  const row = (label) => {
    return [
      label.name,
      `${count(label.positives)} of ${count(label.sampled)}`,
      ...[label.precision, label.recall, label.kappa].map((figure) => estimate(figure, decimal, true)),
      percent(label.judge_rate),
      estimate(label.rate, percent),
    ];
  };
  const table = (some) => grid("Label", titles, some.map(row));
  const unmet = labels.length > LONGEST_TABLE ? labels.filter((label) => !label.positives && !label.flagged) : [];
  return h("section", { className: "card slice" },
    h("div", { className: "heading" }, h("h2", {}, part.title),
      h("span", { className: "hint" }, `${count(part.sampled)} sampled of ${count(part.rows)}, with 95% intervals`)),
    h("dl", { className: "measures" }, part.agreement.filter((each) => each.sampled).map((each) =>
      h("div", {}, h("dt", {}, `Same ${each.field}`), h("dd", {}, estimate(each.share, percent)),
        each.kappa !== null && h("dd", { className: "hint" }, `kappa ${decimal(each.kappa)}`)))),
    grid("Spans", ["Gold", "Given", "Precision", "Recall", "F1"], part.spans.map((each) => [
      each.type === null ? each.field : `${each.field}: ${each.type}`, count(each.gold), count(each.given),
      ...[each.precision, each.recall, each.f1].map((figure) => estimate(figure, decimal, true))])),
    table(labels.filter((label) => !unmet.includes(label))),
    unmet.length > 0 && h("details", {},
      h("summary", {}, `Labels that are not in the sample (${count(unmet.length)})`), table(unmet)),
    part.agreement.map(({ field, confusions }) => confusions.length > 0 && h("details", {},
      h("summary", {}, `What the judge confuses in ${field}`),
      h("ul", {}, confusions.map(({ right, judged, rows }) => h("li", {}, `${right} taken for ${judged}: ${count(rows)}`))))));
}

function grid(corner, titles, rows) {
  const row = ([name, ...cells]) => h("tr", {}, h("th", { scope: "row" }, name),
    cells.map((cell, n) => h("td", {}, h("span", { className: "column" }, titles[n]), cell)));
  return rows.length > 0 && h("table", {},
    h("thead", {}, h("tr", {}, [corner, ...titles].map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, rows.map(row)));
}

function wrongRows({ wrong, sampled, wrong_rows: rows }) {
  const mistake = ({ field, judged, right }) => h("dd", {}, `${field}: ${judged ?? "(failed)"} (right: ${right})`);
  return h("details", { id: "wrong", className: "card" },
    h("summary", {}, `Wrong in ${count(wrong)} of ${count(sampled)} rows`, wrong > rows.length && `: the first ${rows.length}`),
    h("dl", { className: "grounds" },
      rows.map(({ text, mistakes }) => [h("dt", { dir: "auto" }, text.length > 300 ? `${text.slice(0, 300)}…` : text), mistakes.map(mistake)])));
}

function reviewerPair({ between, is_blind, rows, fields }) {
  const how = is_blind ? "neither saw the other's answer" : "one may have seen the other's answer";
  const measure = ({ field, same, rows, share, kappa }) =>
    h("div", {}, h("dt", {}, `Same ${field}`), h("dd", {}, estimate(share, percent)),
      h("dd", { className: "hint" }, `${count(same)} of ${count(rows)}`,
        kappa !== null && `, kappa ${decimal(kappa)}`));
  return h("section", { className: "card slice reviewers" },
    h("div", { className: "heading" }, h("h2", {}, `Between ${between.join(" and ")}`),
      h("span", { className: "hint" }, `${count(rows)} answered by both, where ${how}. They are no random sample.`)),
    h("dl", { className: "measures" }, fields.filter((each) => each.rows).map(measure)));
}

function estimate(figure, spelled, withBar) {
  if (!figure) return h("span", { className: "hint" }, "undefined");
  const [range, point] = [h("span"), h("i")];
  const place = (number) => 100 * Math.max(0, number);
  range.style.insetInline = `${place(figure.low)}% ${100 - place(figure.high)}%`;
  point.style.left = `${place(figure.value)}%`;
  return [
    h("b", {}, spelled(figure.value)), " ",
    h("small", {}, `${spelled(figure.low)} to ${spelled(figure.high)}`),
    withBar && h("span", { className: "interval", "aria-hidden": true }, range, point),
  ];
}

async function download(id, notice) {
  try {
    fill(notice);
    const response = await call(`jobs/${id}/examples`);
    h("a", { href: URL.createObjectURL(await response.blob()), download: "examples.jsonl" }).click();
    fill(notice, `Examples in examples.jsonl: ${decodeURIComponent(response.headers.get("examples-notice"))}`);
    showProblem();
  } catch (error) {
    showProblem(error.message);
  }
}
