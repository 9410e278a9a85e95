// Marks a field's spans in the row's text, and lets the reviewer add, retype and remove them.
// Offsets count code points, as Python does. JavaScript's strings count UTF-16 units, so the text is split first.
import { fill, focusView, h, kbd, language, showProblem } from "../dom.js";
import { spelled } from "./fields.js";
import { parse, stringify } from "../json.js";

const HUES = [48, 205, 130, 320, 20, 265, 170, 85];

const length = (text) => [...text].length;
const plain = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

export class SpanEditor {
  /** `keyFor` gives a button the next free number key, if there is one. */
  constructor(field, value, blocks, keyFor) {
    const { column, types } = field.quoting;
    const block = blocks.find(({ title }) => title === column) ?? blocks.find(({ title }) => plain(title) === plain(column));
    Object.assign(this, { field, value, block, ...field.quoting, text: block?.parts.join("") ?? "" });
    // In a masked row the offsets point into a text that the page does not have. The server moves them back.
    const characters = [...this.text];
    const fits = (span) => span.start >= 0 && characters.slice(span.start, span.end).join("") === span[this.text_key];
    this.spans = [];
    for (const span of value ?? []) this.spans.push({ ...span, ...(!fits(span) && this.find(span[this.text_key] ?? "")) });
    this.list = h("ul", { className: "spans" });
    this.words = h("input", {
      placeholder: "Select words in the text, or type them",
      "aria-label": `Words to add to ${field.name}`,
      oninput: () => (this.selected = null),
      onkeydown: (event) => this.onEnter(event),
    });
    const buttons = (types.length ? types : [undefined]).map((type) => {
      const button = h("button", { className: "kind", onclick: () => this.add(type) }, type === undefined ? "Add" : spelled(type));
      const key = keyFor(button);
      return fill(this.tinted(button, type), [...button.childNodes], key && kbd(key));
    });
    this.element = h("fieldset", {}, h("legend", {}, field.name), this.list, this.words, h("div", { className: "kinds" }, buttons));
    this.drawList();
  }

  /** What was not touched keeps its order, and stays null if it was. */
  read() {
    if (this.words.value.trim() && !this.selected) throw new Error(`Add “${this.words.value}” to ${this.field.name}, or clear it.`);
    return this.isTouched || (this.value === null && !this.field.nullable) ? this.spans : this.value;
  }

  /** The selection outlives a tap on a button, which on a phone clears it. */
  followSelection(paragraph) {
    const selection = getSelection();
    const range = selection.rangeCount && selection.getRangeAt(0);
    if (!range || !range.intersectsNode(paragraph)) return;
    const offset = (node, place) => {
      const before = new Range();
      before.selectNodeContents(paragraph);
      const side = before.comparePoint(node, place);
      if (!side) before.setEnd(node, place);
      return side < 0 ? 0 : length(before.toString());
    };
    const characters = [...this.text];
    let [start, end] = [offset(range.startContainer, range.startOffset), offset(range.endContainer, range.endOffset)];
    while (start < end && !characters[start].trim()) start++;
    while (start < end && !characters[end - 1].trim()) end--;
    if (start < end || this.selected) this.words.value = characters.slice(start, end).join("");
    this.selected = start < end ? { start, end } : null;
  }

  onEnter(event) {
    if (event.key !== "Enter" || event.isComposing || !this.words.value.trim()) return;
    event.preventDefault();
    if (this.types.length > 1) focusView(); // A number key then gives the type.
    else this.add(this.types[0]);
  }

  /** It takes the place of a span on the same words, and of one of its type that it overlaps. */
  add(type) {
    const place = this.selected ?? this.find(this.words.value.trim());
    if (!place) {
      return showProblem(this.words.value.trim() ? `“${this.words.value}” is not in ${this.column}.` : "Select the words first.");
    }
    const { start, end } = place;
    const replaced = this.spans.filter((span) =>
      (span.start === start && span.end === end) || (span[this.type_key] === type && span.start < end && start < span.end));
    const blanks = Object.entries(this.others).filter(([, isText]) => isText).map(([key]) => [key, ""]);
    const span = { [this.text_key]: "", ...(this.type_key && { [this.type_key]: type }), ...Object.fromEntries(blanks), ...replaced[0] };
    Object.assign(span, { [this.text_key]: [...this.text].slice(start, end).join(""), start, end });
    if (this.type_key) span[this.type_key] = type;
    this.spans = [...this.spans.filter((each) => !replaced.includes(each)), span].sort((a, b) => a.start - b.start);
    [this.selected, this.words.value] = [null, ""];
    getSelection().removeAllRanges();
    this.changed();
  }

  /** The first place that no span has, as a whole word if it is one anywhere. */
  find(words) {
    const escaped = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    const patterns = words ? [`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, escaped] : [];
    const matches = patterns.map((each) => [...this.text.matchAll(new RegExp(each, "giu"))]).find((found) => found.length) ?? [];
    const places = matches.map((match) => {
      const start = length(this.text.slice(0, match.index));
      return { start, end: start + length(match[0]) };
    });
    return places.find(({ start, end }) => !this.spans.some((span) => span.start < end && start < span.end)) ?? places[0];
  }

  changed({ keepsList } = {}) {
    this.isTouched = true;
    if (!keepsList) {
      this.drawList();
      focusView();
    }
    showProblem();
    this.element.dispatchEvent(new Event("change", { bubbles: true }));
  }

  drawList() {
    const item = (span) => {
      const words = spelled(span[this.text_key] ?? null);
      const remove = () => {
        this.spans = this.spans.filter((each) => each !== span);
        this.changed();
      };
      const retype = ({ target }) => {
        span[this.type_key] = this.types[target.selectedIndex];
        this.changed();
      };
      return h("li", {},
        this.tinted(h("mark", { dir: "auto", lang: language(words) }, words), span[this.type_key]),
        this.type_key && h("select", { "aria-label": `Type of ${words}`, onchange: retype },
          this.types.map((type) => h("option", { selected: type === span[this.type_key] }, spelled(type)))),
        h("button", { "aria-label": `Remove ${words}`, onclick: remove }, "×"),
        Object.entries(this.others).map(([key, isText]) => this.other(span, key, isText)));
    };
    fill(this.list, this.spans.length ? this.spans.map(item) : h("li", { className: "hint" }, "No span"));
  }

  /** The server says if the schema does not allow what is typed. */
  other(span, key, isText) {
    const oninput = ({ target }) => {
      try {
        span[key] = isText ? target.value : parse(target.value || "null");
      } catch {
        span[key] = target.value;
      }
      this.changed({ keepsList: true });
    };
    const value = span[key] == null ? "" : isText ? span[key] : stringify(span[key]);
    return h("label", {}, h("small", {}, key), h("input", { value, oninput }));
  }

  tinted(element, type) {
    element.classList.add("span");
    element.style.setProperty("--hue", HUES[Math.max(0, this.types.indexOf(type)) % HUES.length]);
    return element;
  }
}

/** Fills the paragraph with the text that these editors quote. Types are drawn by the style, so that no offset moves. */
export function paint(paragraph, editors) {
  const characters = [...editors[0].text];
  const spans = editors.flatMap((editor) => editor.spans.map((span) => ({ editor, type: span[editor.type_key], start: span.start, end: span.end })))
    .filter(({ start, end }) => start >= 0 && start < end && end <= characters.length)
    .sort((a, b) => a.end - a.start - (b.end - b.start));
  const cuts = [...new Set([0, characters.length, ...spans.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  fill(paragraph, cuts.slice(1).map((end, n) => {
    const text = characters.slice(cuts[n], end).join("");
    const around = spans.filter((span) => span.start < end && end <= span.end);
    if (!around.length) return text;
    const mark = around[0].editor.tinted(h("mark", { className: around.length > 1 ? "nested" : "" }, text), around[0].type);
    const ending = around.filter((span) => span.end === end && span.type !== undefined);
    if (ending.length) mark.dataset.type = ending.map(({ type }) => spelled(type)).join(" ");
    return mark;
  }));
}
