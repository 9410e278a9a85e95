const HANGUL = /[\u1100-\u11ff\uac00-\ud7a3]/;

/** The one way that anything enters the page. A string among the children becomes a text node, never markup. */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name.startsWith("aria-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === ""));
  return element;
}

/** The language picks Korean glyphs, line breaks and a screen reader's voice. */
export const language = (text) => (HANGUL.test(text) ? "ko" : undefined);
export const byId = (id) => document.getElementById(id);
export const count = (number) => Math.round(number).toLocaleString("en");
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const focusView = () => byId("view").focus({ preventScroll: true });
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
export const kbd = (key) => h("kbd", { "aria-hidden": true }, key);

export function showProblem(message = "") {
  if (byId("problem").textContent !== message) byId("problem").textContent = message;
}

/** The form's values, or null if the dialog was dismissed. */
export function ask(id) {
  const dialog = byId(id);
  const form = dialog.querySelector("form");
  let values = null;
  if (!dialog.open) dialog.showModal();
  const asking = new AbortController();
  const { signal } = asking;
  return new Promise((resolve) => {
    form.addEventListener("submit", () => (values = Object.fromEntries(new FormData(form))), { signal });
    dialog.addEventListener("close", () => resolve(values), { signal });
  }).finally(() => asking.abort());
}
