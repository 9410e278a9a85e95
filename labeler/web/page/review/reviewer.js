import { ask, byId, fill, focusView, randomId } from "../dom.js";

/** Tells this tab from every other. It is stored only between pages, or a duplicated tab would have it too. */
export const tab = sessionStorage.getItem("tab") ?? randomId();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

const stored = () => JSON.parse(sessionStorage.getItem("reviewer"));

export const authorOf = ({ by, name }) => `a ${by}${name ? ` (${name})` : ""}`;

/** Who reviews in this tab. There is no default, so that a model's work never passes for a person's. */
export async function reviewer(askAgain = false) {
  if (askAgain || !stored()) {
    const given = await ask("reviewer-dialog");
    if (given) sessionStorage.setItem("reviewer", JSON.stringify({ by: given.by, name: given.name.trim() }));
    focusView();
  }
  const button = fill(byId("reviewer"), stored() ? `Reviewing as ${authorOf(stored())}` : "Say who is reviewing");
  Object.assign(button, { hidden: false, onclick: () => reviewer(true) });
  return stored();
}
