// Trying a classifier on typed text.
import { fill, h } from "../dom.js";
import { asText, caution, doing, hint, labelled, percent, problemLine, send } from "./parts.js";
import { bar } from "./status.js";

const MOST_SCORES = 5;

/** A card with a form. Ctrl-Enter sends it from a text box too. */
export function askingForm(title, controls, button, work, ...besideButton) {
  const [problem, answer] = [problemLine(), h("div", { className: "stack verdicts", "aria-live": "polite" })];
  const form = h("form", {
    className: "card stack",
    onkeydown: ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) ? form.requestSubmit() : undefined,
    onsubmit(event) {
      event.preventDefault();
      doing(button, problem, async () => (fill(answer), fill(answer, await work())));
    },
  }, h("h2", {}, title), controls, h("div", { className: "actions" }, button, besideButton), problem, answer);
  return form;
}

/** A bar for each label. One that could not be learned has no score, which is not a score of 0. */
export const scoreBars = (labels, { scores, labels: given }) =>
  h("dl", { className: "scores" }, labels.map(({ name, title, note }) => h("div", { className: given[name] ? "given" : "" },
    h("dt", {}, title, note && h("small", {}, ` ${note}`)),
    scores[name] === null ? h("dd", { className: "hint" }, "not learned")
      : h("dd", {}, bar(title, scores[name], 1), h("span", {}, percent(scores[name]))))));

export function textTrial({ columns, labels }, path) {
  const boxes = columns.map((name) => h("textarea", { name, rows: 2, required: columns.length === 1 }));
  const button = h("button", { id: "predict", className: "primary" }, "Label it");
  return askingForm("Try it", boxes.map((box) => labelled(box.name, box)), button, async () => {
    const { predictions } = await send(path, { rows: [Object.fromEntries(boxes.map((box) => [box.name, box.value]))] });
    const [found] = predictions;
    if (found.label === null && found.confidence === null) throw new Error("There is no text to label. Type some.");
    const fields = [...new Set(labels.map(({ field }) => field))];
    const part = (field) => {
      const own = labels.filter((label) => label.field === field);
      const value = fields.length > 1 ? found.label[field] : found.label;
      const chips = [value].flat().map((each) => h("span", { className: "chip" }, asText(each)));
      own.sort((a, b) => (found.scores[b.name] ?? -1) - (found.scores[a.name] ?? -1));
      return h("div", { className: "stack" },
        h("p", { className: "said" }, h("small", {}, `${field} `), chips.length ? chips : "none applies"),
        scoreBars(own.slice(0, Math.max(MOST_SCORES, chips.length)), found));
    };
    return [
      fields.map(part),
      hint(`By its own estimate, the chance that ${fields.length > 1 ? "all of this" : "this"} is right is `
        + `${percent(found.confidence)}. It can be sure and wrong about text unlike the rows that it learned from.`),
      found.cut && caution("the text is longer than the student can read, so it was cut."),
    ];
  });
}
