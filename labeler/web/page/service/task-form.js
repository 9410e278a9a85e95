// The form in which a task is written or picked. What is typed in it stays text, and outlasts a reload.
import { fill, h } from "../dom.js";
import { stringify } from "../json.js";
import { counted, hint, labelled } from "./parts.js";

const KINDS = {
  one: "One of these labels",
  any: "Any number of these labels",
  flag: "Yes or no",
  scale: "A whole number on a scale",
  text: "Free text",
};
const MODES = { form: "Write a task", named: "Pick a ready one", file: "Paste a task file" };
const NEW_ANSWER = { name: "label", kind: "one", labels: "", low: 1, high: 5 };
const BLANK = { mode: "form", instructions: "", answers: [NEW_ANSWER], hasReason: false, mask: false, file: "" };
const FILE_EXAMPLE = `system: You label product reviews.
user: "Review: {{ text }}"
schema:
  type: object
  properties: {label: {enum: [positive, negative]}}
  required: [label]`;

/** `task()` gives what the server takes as `task`, or throws what is missing. `earlier` is another job's task. */
export function taskForm(server, earlier, onChange) {
  const state = { ...structuredClone(BLANK), named: server.tasks[0].name, ...JSON.parse(sessionStorage.task ?? "{}") };
  if (earlier) Object.assign(state, { mode: "file", file: stringify(earlier, 2) });
  let [columns, chosen] = [[], new Set()];
  const changed = () => ((sessionStorage.task = JSON.stringify(state)), onChange());
  const bound = (tag, owner, key, properties, ...children) => {
    const property = properties.type === "checkbox" ? "checked" : "value";
    const control = h(tag, properties, ...children);
    control[property] = owner[key];
    for (const event of ["input", "change"]) {
      control.addEventListener(event, () => ((owner[key] = control[property]), changed()));
    }
    return control;
  };
  const tick = (key, text) =>
    h("label", { className: "option" }, bound("input", state, key, { id: key, type: "checkbox" }), text);
  const [columnBoxes, answers] = [h("div", { className: "choices" }), h("div", { className: "stack" })];

  function answerBox(answer) {
    const found = h("small");
    const labels = bound("textarea", answer, "labels", { className: "labels", rows: 4, placeholder: "positive\nnegative" });
    const tally = () => fill(found, answer.labels.trim() ? counted(labelsIn(answer.labels).length, "label") : "");
    labels.addEventListener("input", tally);
    tally();
    const take = ({ name, values }) => h("button", { type: "button", className: "quiet", onclick() {
      labels.value = values.join("\n");
      labels.dispatchEvent(new Event("input"));
    } }, `Use the values of “${name}”`);
    const number = (key) => bound("input", answer, key, { type: "number", step: 1, inputMode: "numeric" });
    const list = h("div", { className: "across" }, labelled("Labels, one on each line", labels),
      h("div", { className: "actions" }, found, columns.filter(({ values }) => values.length).slice(0, 4).map(take)));
    const scale = h("div", { className: "across pair" }, labelled("From", number("low")), labelled("To", number("high")));
    const kind = bound("select", answer, "kind", { className: "kind" },
      Object.entries(KINDS).map(([value, text]) => h("option", { value }, text)));
    const fit = () => ([list.hidden, scale.hidden] = [!["one", "any"].includes(kind.value), kind.value !== "scale"]);
    kind.addEventListener("change", fit);
    fit();
    const drop = () => (state.answers.splice(state.answers.indexOf(answer), 1), drawAnswers(), changed());
    return h("div", { className: "answer-box pair" },
      labelled("Name of the answer", bound("input", answer, "name", { className: "answer-name", maxLength: 60 })),
      labelled("Kind", kind), list, scale,
      state.answers.length > 1 && h("button", { type: "button", className: "quiet", onclick: drop }, "Remove this answer"));
  }

  const drawAnswers = () => fill(answers, state.answers.map(answerBox));
  const add = () => (state.answers.push({ ...NEW_ANSWER, name: "" }), drawAnswers(), changed());
  const panels = {
    form: h("div", { className: "stack" },
      labelled("Instructions", bound("textarea", state, "instructions", { id: "instructions", rows: 4,
        placeholder: "You label product reviews by how the customer feels. Say what each label means." })),
      h("fieldset", {}, h("legend", {}, "Columns that the model reads"), columnBoxes, hint("No other column is sent.")),
      answers,
      h("div", { className: "actions" }, h("button", { id: "add-answer", type: "button", onclick: add }, "Add an answer")),
      h("div", { className: "choices" }, tick("hasReason", "Ask for a short reason too"),
        tick("mask", "Mask names, emails and numbers first"))),
    named: labelled("Task", bound("select", state, "named", { id: "named" }, server.tasks.map(({ name, columns }) =>
      h("option", { value: name }, columns.length ? `${name}, which reads ${columns.slice(0, 3).join(" or ")}` : name)))),
    file: labelled("YAML or JSON", bound("textarea", state, "file",
      { id: "task-file", className: "code", rows: 12, spellcheck: false, placeholder: FILE_EXAMPLE }),
    "It may have examples, votes and steps. It cannot name a file, a class or an address."),
  };
  const showMode = () => Object.entries(panels).forEach(([mode, panel]) => (panel.hidden = mode !== state.mode));
  const mode = ([value, text]) => h("label", { className: "option" }, h("input", { type: "radio", name: "mode", value,
    checked: value === state.mode, onchange: () => ((state.mode = value), showMode(), changed()) }), text);
  showMode();

  return {
    element: h("div", { className: "stack" },
      h("div", { className: "choices", role: "group", "aria-label": "How to give the task" },
        Object.entries(MODES).map(mode)),
      Object.values(panels)),
    shownColumns: () => (state.mode === "form" ? [...chosen] : undefined),
    /** The longest text is the likeliest to be what is labelled. */
    fitTo(table) {
      columns = table.columns.filter(({ filled }) => filled);
      const longest = columns.reduce((a, b) => (b.mean_length > a.mean_length ? b : a), columns[0]);
      chosen = new Set(longest ? [longest.name] : []);
      fill(columnBoxes, columns.map(({ name }) => h("label", { className: "option" }, h("input", {
        type: "checkbox", name: "column", value: name, checked: chosen.has(name),
        onchange: ({ target }) => (chosen[target.checked ? "add" : "delete"](name), changed()),
      }), name)));
      drawAnswers();
    },
    task() {
      if (state.mode === "named") return state.named;
      if (state.mode === "form") return JSON.stringify(definition(state, columns.filter(({ name }) => chosen.has(name))));
      if (!state.file.trim()) throw new Error("Paste a task file, or write a task in the form.");
      return state.file;
    },
  };
}

/** One line with commas is a list too, since one label alone would tell nothing apart. */
function labelsIn(text) {
  const parts = text.trim().includes("\n") ? text.split("\n") : text.split(",");
  return [...new Set(parts.map((label) => label.trim().normalize()).filter(Boolean))];
}

/** So that a template prints it as it was typed. */
const literal = (text) => text.replace(/\{(?=[{%#])/g, '{{ "{" }}');

function definition({ instructions, answers, hasReason, mask }, columns) {
  if (!instructions.trim()) throw new Error("Write the instructions: what should the model decide about each row?");
  if (!columns.length) throw new Error("Tick the columns that the model is to read.");
  // A row with nothing in its fullest column fails at no cost. The other columns may be blank.
  const needed = columns.reduce((a, b) => ((b.filled - a.filled || b.mean_length - a.mean_length) > 0 ? b : a));
  const cell = ({ name }) => `{{ row[${JSON.stringify(name)}]${name === needed.name ? "" : ' | default("")'} }}`;
  const fields = answers.map((answer) => [answer.name.trim(), schemaOf(answer)]);
  if (hasReason) fields.unshift(["reason", { type: "string", description: "Why, in one short sentence." }]);
  const names = fields.map(([name]) => name);
  const twice = names.find((name, n) => names.indexOf(name) < n);
  if (names.includes("")) throw new Error("Give each answer a name. It becomes the name of its column.");
  if (twice) throw new Error(`Two answers are called “${twice}”. Rename one.`);
  return {
    system: literal(instructions.trim()),
    user: columns.map((column) => `${literal(column.name)}: ${cell(column)}`).join("\n"),
    schema: { type: "object", properties: Object.fromEntries(fields), required: names },
    ...(mask && { mask }),
  };
}

function schemaOf({ name, kind, labels, low, high }) {
  if (kind === "flag") return { type: "boolean" };
  if (kind === "text") return { type: "string" };
  if (kind === "scale") {
    const [minimum, maximum] = [low, high].map((end) => (end === "" ? NaN : Number(end)));
    if ([minimum, maximum].every(Number.isSafeInteger) && minimum < maximum) return { type: "integer", minimum, maximum };
    throw new Error(`The scale of “${name}” needs two whole numbers, the lower one first.`);
  }
  const values = labelsIn(labels);
  if (values.length < 2) throw new Error(`Give “${name}” two labels or more, one on each line.`);
  return kind === "one" ? { enum: values } : { type: "array", items: { enum: values } };
}
