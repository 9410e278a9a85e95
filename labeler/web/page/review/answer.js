import { h, kbd, language } from "../dom.js";
import { areSame, follow, spelled, valueIn } from "./fields.js";
import { finder } from "./finder.js";
import { parse, stringify } from "../json.js";
import { paint, SpanEditor } from "./spans.js";

const KEYS = [..."123456789"];
const LONGEST_PLAIN_LIST = 12;

/** The form for one row. It opens with an `earlier` answer, or else with `judged`, which is null if the row failed. */
export class Answer {
  constructor(fields, { judged, labelled_by: labeller, blocks }, earlier) {
    Object.assign(this, { judged, labeller, blocks, keyed: new Map(), editors: [] });
    this.controls = fields.map((field, position) => {
      const makers = { flag: this.flag, choice: this.options, set: this.options };
      const make = field.quoting ? this.spans : (makers[field.kind] ?? this.typed);
      const start = follow(field, earlier) === undefined ? judged : earlier;
      return { field, ...make.call(this, field, valueIn(field, start), `field-${position}`) };
    });
    this.element = h("div", { className: "fields" }, this.controls.map((control) => control.element));
  }

  /** Throws an Error for the user if a field cannot be read. */
  output() {
    const root = Object.create(null);
    for (const { field, read } of this.controls) {
      const path = ["output", ...field.path];
      const place = path.slice(0, -1).reduce((outer, key) => (outer[key] ??= Object.create(null)), root);
      place[path.at(-1)] = read();
    }
    return root.output;
  }

  /** Marks the fields that differ from the judge's, and the text that was written for those. Says whether any does. */
  markChanges() {
    const changed = this.controls.filter(({ field, read }) => {
      try {
        return this.judged !== null && !areSame(field, read(), valueIn(field, this.judged));
      } catch {
        return true; // It is half typed.
      }
    });
    const isCorrected = changed.some(({ field }) => field.kind !== "text");
    for (const control of this.controls) {
      const isChanged = control.element.classList.toggle("changed", changed.includes(control) && this.judged !== null);
      const hasText = control.field.kind === "text" && Boolean(valueIn(control.field, this.judged));
      control.element.classList.toggle("stale", isCorrected && hasText && !isChanged);
    }
    return changed.length > 0;
  }

  /** `paragraphOf` gives the element that holds a block's text. */
  showSpans(paragraphOf) {
    for (const block of new Set(this.editors.map((editor) => editor.block))) {
      const editors = this.editors.filter((editor) => editor.block === block);
      const state = stringify(editors.map(({ spans }) => spans));
      // Painting again would drop the selection.
      if (editors[0].painted !== state) paint(paragraphOf(block), editors);
      editors[0].painted = state;
    }
  }

  /** If the quoted column is not shown as text, its spans are edited as JSON. */
  spans(field, value) {
    const keyed = new Map();
    const editor = new SpanEditor(field, Array.isArray(value) ? value : null, this.blocks, (button) => {
      const key = KEYS.find((each) => !this.keyed.has(each) && !keyed.has(each));
      if (key) keyed.set(key, button);
      return key;
    });
    if (!editor.block) return this.typed(field, value);
    keyed.forEach((button, key) => this.keyed.set(key, button));
    this.editors.push(editor);
    return { element: editor.element, read: () => editor.read() };
  }

  freeKey() {
    return KEYS.find((key) => !this.keyed.has(key));
  }

  option(properties, { isJudges, key }, ...text) {
    const input = h("input", { ...properties, "aria-keyshortcuts": key });
    if (key) this.keyed.set(key, input);
    const element = h("label", { className: "option" }, input, h("span", { className: "name" }, text),
      isJudges && h("span", { className: "tag" }, this.labeller), key && kbd(key));
    return { input, element, isJudges };
  }

  flag(field, value) {
    const { input, element } = this.option({ type: "checkbox", checked: Boolean(value) },
      { isJudges: Boolean(valueIn(field, this.judged)), key: this.freeKey() },
      h("b", {}, field.name), field.title && ` ${field.title}`);
    element.title = field.description;
    return { element, read: () => field.options[Number(input.checked)] };
  }

  options(field, value, name) {
    const isSet = field.kind === "set";
    const listed = (given) => (isSet ? (given ?? []) : [given]);
    const judged = this.judged === null ? [] : listed(valueIn(field, this.judged));
    const fixed = field.options.slice(0, field.options.length - field.added);
    if (field.nullable && !isSet) fixed.push(null);
    const values = [...new Set([...fixed, ...field.options, ...listed(value).filter((each) => each !== null)])];
    const isLong = fixed.length > LONGEST_PLAIN_LIST;
    // On a scale from 0 to 3 the key 2 must mean 2.
    const isDigit = (each) => /^\d$/.test(each) && !this.keyed.has(String(each));
    const isScale = fixed.every((each) => each === null || isDigit(each));
    const boxes = values.map((each, position) => {
      const text = spelled(each) || "(empty)";
      const properties = { type: isSet ? "checkbox" : "radio", name, checked: listed(value).includes(each) };
      // Only what every row offers has a key, so that no key moves.
      const key = isLong || position >= fixed.length ? undefined : isScale && each !== null ? text : this.freeKey();
      return { text, ...this.option(properties, { isJudges: judged.includes(each), key }, text) };
    });
    const other = h("input", { placeholder: "Another value", "aria-label": `Another value for ${field.name}` });
    if (!isSet) {
      other.oninput = () => boxes.forEach(({ input }) => (input.checked = false));
      boxes.forEach(({ input }) => (input.onchange = () => (other.value = "")));
    }
    const read = () => {
      const chosen = values.filter((_, position) => boxes[position].input.checked);
      const text = other.value.trim();
      const areWords = !field.options.length || field.options.some((each) => typeof each === "string");
      if (text) chosen.push(areWords ? text : parsed(field, text, "a value like the others"));
      if (!isSet && !chosen.length) throw new Error(`Choose a value for ${field.name}.`);
      if (!isSet) return chosen[0];
      // A list that was not touched keeps its order, and stays null if it was.
      const isUntouched = areSame(field, chosen, [...new Set(value)]) && (value !== null || field.nullable);
      return isUntouched ? value : [...new Set(chosen)];
    };
    const className = values.every((each) => typeof each === "number") ? "options scale" : "options";
    const list = isLong ? finder(field.name, boxes) : h("div", { className }, boxes.map((box) => box.element));
    return { element: h("fieldset", {}, h("legend", {}, field.name), list, field.is_open && other), read };
  }

  typed(field, value) {
    const text = value === null ? "" : field.kind === "text" ? value : stringify(value, 1);
    const input = field.kind === "number"
      ? h("input", { value: text, inputMode: "decimal" })
      : h("textarea", { value: text, lang: language(text), rows: Math.min(8, 2 + Math.floor(text.length / 50)) });
    const untouched = input.value; // A text area changes line ends.
    const read = () => {
      if (input.value === untouched && (value !== null || field.nullable)) return value;
      if (field.kind === "text") return input.value;
      if (!input.value.trim() && field.nullable) return null;
      return parsed(field, input.value, field.kind === "number" ? "a number" : "valid JSON");
    };
    const name = field.name.replaceAll(".", " › ");
    return { element: h("label", { className: `typed ${field.kind}` }, h("span", {}, name), input), read };
  }
}

function parsed(field, text, needed) {
  try {
    return parse(text);
  } catch {
    throw new Error(`${field.name} must be ${needed}.`);
  }
}
