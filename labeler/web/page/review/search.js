// The search: a list of results, from which rows are reviewed one after another.
import { get, withQuery } from "../api.js";
import { byId, count, fill, h, language } from "../dom.js";
import { summary } from "./fields.js";
import { showReview } from "./review.js";

const STATES = {
  unreviewed: "Not reviewed",
  accepted: "Accepted",
  corrected: "Corrected",
  skipped: "Skipped",
  disputed: "Reviewers differ",
  student: "By the student",
};
const PAGE = 50;

export const showSearch = (view, job, signal) => showReview(view, job, signal, new Search(job, signal));

class Search {
  queue = "search";
  asked = {};
  hits = [];

  constructor({ id }, signal) {
    Object.assign(this, { path: `jobs/${id}/search`, signal });
    const placeholder = "Words, a note or a row's id";
    const text = h("input", { type: "search", name: "text", maxLength: 200, placeholder, "aria-label": "Search" });
    const onchange = () => this.top.requestSubmit();
    const onsubmit = (event) => {
      event.preventDefault();
      this.list(Object.fromEntries(new FormData(this.top)));
    };
    this.labels = h("select", { name: "label", onchange, "aria-label": "Label" });
    this.top = h("form", { role: "search", onsubmit }, text, h("button", {}, "Search"), this.labels,
      h("select", { name: "state", onchange, "aria-label": "State" }, choices("Any state", Object.entries(STATES))));
  }

  list(asked) {
    this.asked = asked;
    this.review.open(null);
  }

  next(after) {
    const place = this.hits.findIndex(({ key }) => key === after) + 1;
    return place && this.hits[place] ? { row: this.hits[place].key } : null;
  }

  back(key) {
    const place = this.hits.findIndex((hit) => hit.key === key) + 1;
    return h("button", { id: "results", className: "quiet", onclick: () => this.review.open(null) },
      "← Results", place > 0 && ` (${count((this.asked.offset ?? 0) + place)} of ${count(this.total)})`);
  }

  async withoutRow({ fields }, actions) {
    let asked, found;
    while (asked !== this.asked) found = await get(withQuery(this.path, (asked = this.asked)));
    const { total, hits, labels } = found;
    const offset = asked.offset ?? 0;
    if (this.signal.aborted) return null;
    Object.assign(this, { total, hits });
    fill(byId("tab-search").lastChild, `${count(total)} found`);
    fill(this.labels, choices("Any label", labels.map((label) => [label, label]))).value = asked.label ?? "";
    this.labels.hidden = !labels.length;
    const page = (title, offset) => h("button", { onclick: () => this.list({ ...asked, offset }) }, title);
    const range = `${count(offset + 1)} to ${count(offset + hits.length)} of ${count(total)}`;
    return h("section", { className: "card results" },
      h("div", { className: "heading" }, h("h1", {}, hits.length ? `Results ${range}` : "No row matches."), actions()),
      h("ol", {}, hits.map((hit) => h("li", {}, this.hit(hit, fields)))),
      h("div", { className: "actions" },
        offset > 0 && page("Previous", offset - PAGE), offset + PAGE < total && page("Next", offset + PAGE)));
  }

  hit({ key, title, excerpt, output, states, notes }, fields) {
    return h("button", { className: "hit", onclick: () => this.review.open({ row: key }) },
      h("span", { className: "hint" }, title),
      h("span", { className: "excerpt", dir: "auto", lang: language(excerpt) }, excerpt,
        notes.map((note) => h("small", {}, `Note: ${note}`))),
      h("span", { className: "verdict" }, h("b", {}, summary(fields, output)),
        states.map((state) => state !== "unreviewed" && h("span", { className: `state ${state}` }, STATES[state]))));
  }
}

const choices = (any, pairs) => [["", any], ...pairs].map(([value, text]) => h("option", { value }, text));
