// What is shown of a row, besides the form.
import { h, kbd, language } from "../dom.js";
import { areSame, summary, valueIn, withoutFreeText } from "./fields.js";
import { authorOf, tab } from "./reviewer.js";

// A cell that holds images itself. One behind an address is never fetched.
const IMAGE = /data:image\/[\w.+-]+;base64,[\w+/=]+/g;
const imagesIn = (cell) => (/^[\s[\]"',]*$/.test(cell.replace(IMAGE, "")) ? cell.match(IMAGE) : null);

export const blockId = (row, block) => `block-${row.blocks.indexOf(block)}`;

export function passage(row, back) {
  const block = ({ title, place, parts }, id) =>
    h("div", { className: `block ${place === "heading" ? "chat-name" : place}` }, h("h2", {}, title),
      place !== "heading" && h("p", { id, dir: "auto", lang: language(parts.join("")) },
        imagesIn(parts.join(""))?.map((src) => h("img", { src, alt: title })) ??
          parts.map((part, n) => (n % 2 ? h("mark", {}, part) : part))));
  const shown = (each) => block(each, blockId(row, each));
  const unread = row.blocks.filter(({ place }) => place === "unread");
  return h("section", { className: "card passage", "aria-labelledby": "row-title" },
    h("div", { className: "heading" }, h("h1", { id: "row-title" }, row.title), back),
    h("div", { className: "blocks", tabIndex: 0, role: "group", "aria-label": "The row" },
      row.blocks.filter((each) => !unread.includes(each)).map(shown),
      unread.length > 0 && h("details", { id: "unread" },
        h("summary", {}, `Other columns, which may give the answer away (${unread.length})`), unread.map(shown))));
}

/** The row's answers and skips, and one that was just `undone`. `use` puts one into the form. */
export function otherReviews({ reviews, review }, undone, fields, use) {
  const item = (entry) => {
    const stands = entry.id === review?.id;
    const tag = entry === undone ? "undone" : entry.action === "skip" ? "skipped" : stands ? "stands" : "not used";
    return h("li", { className: tag.replace(" ", "-") },
      h("div", {}, h("small", {}, authorOf(entry), entry.tab === tab && ", in this tab"), " ",
        h("span", { className: "state" }, tag),
        entry.action === "answer" && h("p", {}, h("b", {}, summary(fields, entry.output))),
        entry.note && h("p", { className: "note", lang: language(entry.note) }, entry.note)),
      entry.action === "answer" && !stands && h("button", { onclick: () => use(entry) },
        entry === undone ? ["Bring back", kbd("R")] : "Use"));
  };
  const entries = undone?.action === "answer" || undone?.note ? [...reviews, undone] : reviews;
  return entries.length > 0 &&
    h("div", { className: "earlier" }, h("ul", {}, entries.map(item)), agreement(reviews, fields));
}

/** Between each reviewer's last answer. */
function agreement(reviews, fields) {
  const answers = reviews.filter(({ action }) => action === "answer");
  const who = (entry) => authorOf(entry) + (entry.name ? "" : entry.tab);
  const last = [...new Map(answers.map((entry) => [who(entry), entry.output])).values()];
  const differing = withoutFreeText(fields).filter((field) =>
    last.some((output) => !areSame(field, valueIn(field, output), valueIn(field, last[0]))));
  return last.length > 1 && h("p", { id: "agreement" },
    differing.length ? `They differ on ${differing.map(({ name }) => name).join(", ")}.` : "They agree.");
}

export const terms = (pairs) =>
  h("dl", { className: "grounds" },
    pairs.map(([term, text]) => [h("dt", {}, term), h("dd", { lang: language(text) }, text)]));
