import { count, fill, focusView, h } from "../dom.js";
import { isComposing } from "./keys.js";

const plain = (text) => text.normalize("NFC").toLowerCase().replace(/[\s_-]+/g, " ").trim();

/** A long list of labels, with a box that narrows it. `boxes` have an `input`, an `element` and a `text`. */
export function finder(name, boxes) {
  const list = h("div", { className: "options long" });
  const chosen = h("p", { className: "chosen", role: "status" });
  const box = h("input", {
    type: "search",
    autocomplete: "off",
    placeholder: `Find among ${count(boxes.length)} labels`,
    "aria-label": `Find a label for ${name}`,
  });
  let matches = [];
  let place = 0;

  /** What is chosen, the judge's label and an exact match come first. */
  function narrow() {
    const sought = plain(box.value);
    const rank = ({ text, input, isJudges }) => (sought ? plain(text) !== sought : !input.checked * 2 + !isJudges);
    matches = boxes.filter(({ text }) => sought.split(" ").every((word) => plain(text).includes(word)));
    matches.sort((a, b) => rank(a) - rank(b));
    // A radio button that left the list would leave its group, and stay checked beside the next choice.
    const found = new Set(matches);
    for (const each of boxes) each.element.hidden = !found.has(each);
    fill(list, matches.map((each) => each.element), boxes.filter((each) => !found.has(each)).map((b) => b.element),
      !matches.length && h("p", { className: "hint" }, "No label has those words."));
    list.scrollTop = 0;
    point(sought ? 0 : -1);
    tell();
  }

  function point(next) {
    place = Math.min(next, matches.length - 1);
    for (const each of boxes) each.element.classList.toggle("pointed", each === matches[place]);
    matches[place]?.element.scrollIntoView({ block: "nearest" });
  }

  function tell() {
    fill(chosen, "Chosen: ", h("b", {}, boxes.filter((b) => b.input.checked).map((b) => b.text).join(", ") || "none"));
  }

  box.oninput = narrow;
  list.onchange = tell;
  box.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    // Enter saves only from an empty box: with words in it, it would save the label that was being replaced.
    const isPicking = event.key === "Enter" && (place >= 0 || box.value.trim());
    if (isComposing(event) || !(step || isPicking)) return;
    event.preventDefault();
    if (step) return point(Math.max(0, place + step));
    if (!matches[place] || event.repeat) return;
    const { input } = matches[place];
    input.click();
    box.value = "";
    narrow();
    if (input.type === "radio") focusView();
  };
  narrow();
  return [box, chosen, list];
}
