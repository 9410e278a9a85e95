// Shows one row after another, and records what the reviewer does with each.
import { Answer } from "./answer.js";
import { call, get, withQuery } from "../api.js";
import { ask, byId, count, fill, focusView, h, kbd, randomId, showProblem } from "../dom.js";
import { inFirstOrder } from "./fields.js";
import { stringify } from "../json.js";
import { listenForKeys } from "./keys.js";
import { authorOf, reviewer, tab } from "./reviewer.js";
import { blockId, otherReviews, passage, terms } from "./row.js";

// Nobody reads a row in less, so an answer that comes sooner is the second half of a double click or key press.
const SETTLING_MS = 300;

/**
 * `source` has the `queue`'s name, an element for the `top`, and:
 * - `next(key)`: the queue's parameters for the row after that one, or null for no row;
 * - `withoutRow(queueView, actions)`: what to show when there is none;
 * - `back(key)`, if it likes: a way back to that.
 */
export async function showReview(view, { id }, signal, source) {
  const review = (source.review = new Review(view, `jobs/${id}`, signal, source));
  signal.addEventListener("abort", () => review.giveBack());
  addEventListener("pagehide", () => review.giveBack(), { signal });
  document.addEventListener("selectionchange", () => review.followSelection(), { signal });
  await review.load(source.next());
  if (signal.aborted) return;
  listenForKeys((name) => review.actionOf(name), signal);
  byId("reviewer-dialog").addEventListener("close", () => review.settle(), { signal });
  await reviewer();
}

class Review {
  constructor(view, job, signal, source) {
    Object.assign(this, { view, job, signal, source, wanted: {} });
    this.status = h("p", { id: "status", role: "status" });
    this.body = h("div", { className: "desk" });
  }

  open(place) {
    this.alone(() => this.load(place));
  }

  /** `place` is null for no row. `undone` is an entry that was just taken back from this one. */
  async load(place, { undone, isAnswered } = {}) {
    const queueView = await this.fetch(place);
    if (!place) this.giveBack();
    const row = place && queueView.row;
    const idle = !row && (await this.source.withoutRow(queueView, (options) => this.buttons(null, options)));
    if (this.signal.aborted) return;
    this.firstFields ??= queueView.fields;
    const fields = inFirstOrder(queueView.fields, this.firstFields);
    Object.assign(this, { fields, row, undone, isAnswered, queue: place?.queue ?? this.source.queue });
    const { audit, doubtful } = queueView.queues;
    fill(byId("tab-audit").lastChild, `${count(audit.done)} done`);
    fill(byId("tab-doubtful").lastChild, `${count(doubtful.total - doubtful.done)} left`);
    this.draw(queueView.warnings.map((warning) => h("p", { className: "caution" }, warning)),
      idle || h("div", { className: "review" }, passage(row, this.source.back?.(row.key)), this.panel()));
    const [dialogue, judged] = [".blocks", ".judged"].map((name) => this.body.querySelector(name));
    if (judged) dialogue.scrollTop = judged.offsetTop;
  }

  /** The row that comes is this tab's, until it asks for another or gives it back. */
  async fetch(place) {
    const wanted = place ? { queue: this.source.queue, tab, ...place } : {};
    const queueView = await get(withQuery(`${this.job}/queue`, wanted));
    if (place) this.held = queueView.row?.key;
    return queueView;
  }

  giveBack() {
    const path = withQuery(`${this.job}/queue`, { tab, row: this.held });
    if (this.held) call(path, undefined, { method: "DELETE", keepalive: true }).catch(() => {}); // It lapses anyway.
    this.held = null;
  }

  draw(...content) {
    const { top } = this.source;
    if (!this.body.isConnected) fill(this.view, h("div", { className: "about" }, top, this.status), this.body);
    fill(this.body, content);
    this.refresh();
    this.settle();
    if (this.row || !top.contains(document.activeElement)) focusView();
    scrollTo(0, 0);
  }

  settle() {
    clearTimeout(this.settling);
    this.body.classList.add("settling");
    this.settling = setTimeout(() => this.body.classList.remove("settling"), SETTLING_MS);
  }

  /** The form shows what stands, and never an answer that was undone. */
  panel() {
    const { row, fields } = this;
    const described = fields.filter((field) => field.description);
    this.answer = new Answer(fields, row, row.review?.output);
    this.note = h("textarea", { id: "note", rows: 1, maxLength: 4000 });
    const [refresh, ontoggle] = [() => this.refresh(), ({ target }) => (this.showsMeanings = target.open)];
    return h("section", { className: "card panel", "aria-label": "Your answer", oninput: refresh, onchange: refresh },
      this.isAnswered && h("p", { id: "beside", className: "caution", role: "alert" }, this.whyBeside()),
      row.doubts.length > 0 && h("ul", { className: "caution" }, row.doubts.map((doubt) => h("li", {}, doubt))),
      otherReviews(row, this.undone, fields, (entry) => this.use(entry)),
      this.answer.element,
      h("label", { className: "typed" }, h("span", {}, "Note ", kbd("N")), this.note),
      this.buttons(row),
      row.grounds.length > 0 && h("details", { open: row.grounds.length < 3 },
        h("summary", {}, `From the ${row.labelled_by}`), terms(row.grounds.map(({ title, text }) => [title, text]))),
      described.length > 0 && h("details", { open: this.showsMeanings, ontoggle },
        h("summary", {}, "What the labels mean"), terms(described.map((field) => [field.name, field.description]))));
  }

  whyBeside() {
    const { review, reviews } = this.row;
    const own = reviews.findLast((entry) => entry.tab === tab);
    return review?.by === "person" && own?.by === "model"
      ? "Your answer is kept, but the person's stands: a model's never replaces it."
      : `Your answer is kept, but ${authorOf(review ?? own)} answered first, and that stands. ` +
        "To replace it, use yours and save again.";
  }

  use({ output, note }) {
    const answer = new Answer(this.fields, this.row, output);
    this.answer.element.replaceWith(answer.element);
    this.answer = answer;
    this.note.value ||= note;
    this.refresh();
    focusView();
  }

  buttons(row, { mayRetry } = {}) {
    const button = (id, title, key, className) => {
      const onclick = ({ detail }) => detail > 1 || this.actionOf(key.length > 1 ? key : key.toLowerCase())?.();
      return h("button", { id, onclick, className, "aria-keyshortcuts": key }, h("span", {}, title), kbd(key));
    };
    return h("div", { className: "actions" },
      mayRetry && button("retry", "Try again", "Enter", "primary"),
      row && button("save", "", "Enter", "primary"),
      row && button("skip", this.isPassing() ? "Next" : "Skip", "S"),
      button("undo", "Undo", "U"),
      button("keys", "Keys", "?"));
  }

  isPassing() {
    return this.queue === "search" || this.isAnswered;
  }

  refresh() {
    if (!this.row) return; // A field that is taken off the page still reports its last change.
    const isChanged = this.answer.markChanges();
    this.answer.showSpans((block) => byId(blockId(this.row, block)));
    fill(byId("save").firstChild, this.row.judged === null ? "Save" : isChanged ? "Save correction" : "Accept");
  }

  followSelection() {
    for (const editor of this.row ? this.answer.editors : []) editor.followSelection(byId(blockId(this.row, editor.block)));
  }

  /** Whatever comes while a row is on its way is dropped: it would answer a row that nobody has seen. */
  actionOf(name) {
    const { row, undone } = this;
    const settled = (work) => () => this.body.classList.contains("settling") || this.alone(work);
    const now = (work) => () => this.body.ariaBusy === "true" || work();
    if (name === "?") return () => ask("keys-dialog").then(focusView);
    if (name === "u") return settled(() => this.undo());
    if (!row) return name === "Enter" && byId("retry") && settled(() => this.goOn("", this.wanted));
    if (name === "Enter") return settled(() => this.save());
    if (name === "s") return settled(() => (this.isPassing() ? this.load(this.source.next(row.key)) : this.skip()));
    if (name === "n") return now(() => this.note.focus());
    if (name === "r") return undone?.action === "answer" && now(() => this.use(undone));
    if (name === "e") {
      const boxes = ["[type=search]", ".typed > :last-child", "fieldset > input"];
      return now(() => boxes.map((each) => this.answer.element.querySelector(each)).find(Boolean)?.focus());
    }
    const option = this.answer.keyed.get(name);
    return option && now(() => {
      option.click();
      option.scrollIntoView({ block: "nearest" });
    });
  }

  async save() {
    const { row, queue } = this;
    const seen = row.reviews.filter(({ action }) => action === "answer").map(({ id }) => id);
    const response = await this.send("saved", () => ({ action: "answer", output: this.answer.output(), seen }));
    if (response.headers.get("answer-stands") !== "false") await this.goOn("Saved", this.source.next(row.key));
    else await this.goOn("Kept beside another answer", { row: row.key, queue }, { isAnswered: true });
  }

  async skip() {
    await this.send("skipped", () => ({ action: "skip" }));
    await this.goOn("Skipped", this.source.next(this.row.key));
  }

  /** The server says what was last, since a save whose reply was lost may be. So may an undo, which is sent again. */
  async undo() {
    await this.send("undone", async () => {
      if (this.sending?.action !== "undo") [this.last] = (await this.fetch({ row: this.row?.key })).latest;
      if (!this.last) throw new Error("This tab has nothing to undo.");
      return { action: "undo", undoes: this.last.id, row: this.last.row, queue: this.last.queue, note: "" };
    });
    await this.goOn("Undone", { row: this.last.row, queue: this.last.queue }, { undone: this.last });
  }

  /** The row stays, and nothing says `done`, until the server has the entry on disk. */
  async send(done, entryFor) {
    try {
      const who = await reviewer();
      if (!who) throw new Error("Say who is reviewing.");
      const given = await entryFor();
      const entry = { row: this.row?.key, queue: this.queue, note: this.note?.value, tab, ...who, ...given };
      // The reply may be lost. Under the same id, the second try records nothing more.
      const content = stringify(entry);
      if (this.sending?.content !== content) this.sending = { content, action: entry.action, id: randomId() };
      const response = await call(`${this.job}/reviews`, { ...entry, id: this.sending.id });
      this.sending = null;
      return response;
    } catch (error) {
      throw new Error(`Not ${done}. ${error.message}`);
    }
  }

  /** If the next row does not come, the last still goes, so that it cannot pass for one that is waiting. */
  async goOn(done, place, details) {
    const before = this.row?.title;
    try {
      await this.load(place, details);
    } catch (error) {
      Object.assign(this, { row: null, wanted: place });
      this.draw(h("div", { className: "card empty" }, h("h1", {}, "The next row did not load."),
        this.buttons(null, { mayRetry: true })));
      throw new Error(done ? `${done}, but the next row did not load. ${error.message}` : error.message);
    }
    this.wanted = {};
    fill(this.status, done && `${done}: ${details ? this.row.title : before}`);
  }

  async alone(work) {
    if (this.body.ariaBusy === "true") return;
    this.body.ariaBusy = "true";
    fill(this.status);
    showProblem();
    try {
      await work();
    } catch (error) {
      if (!this.signal.aborted) showProblem(error.message);
    }
    this.body.ariaBusy = "false";
  }
}
