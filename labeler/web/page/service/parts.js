// What the service's views are built from.
import { call } from "../api.js";
import { ask, byId, count, fill, h, language, showProblem } from "../dom.js";
import { parse, stringify } from "../json.js";

export const sentence = (text) =>
  `${text[0].toUpperCase()}${text.slice(1)}${/[.!?]$/.test(text) ? "" : "."}`.replaceAll("`budget`", "the budget");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => (share >= 0.995 ? ">99%" : share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
export const hint = (...text) => h("p", { className: "hint" }, text);
export const caution = (text) => h("p", { className: "caution" }, sentence(text));
export const problemLine = () => h("p", { className: "problem", role: "alert" });
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function dollars(usd) {
  if (usd > 0 && usd < 0.0001) return "under $0.0001";
  const digits = usd > 0 && usd < 0.1 && usd !== Number(usd.toFixed(2)) ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function duration(seconds) {
  if (seconds < 60) return "under a minute";
  return seconds < 5400 ? `about ${count(seconds / 60)} min` : `about ${count(seconds / 3600)} hours`;
}

/** For work that takes as long as its file is large. */
export const send = async (path, body, method = body ? "POST" : "GET") =>
  parse((await (await call(path, body, { method, signal: null })).text()) || "null");

export const labelled = (title, control, help) =>
  h("label", { className: "entry" }, h("span", {}, title), control, help && h("small", {}, help));

export const measure = (name, text, ...more) => h("div", {}, h("dt", {}, name), h("dd", {}, h("b", {}, text), more));

/** Runs `work` once at a time, and shows in `problem` what it throws. */
export async function doing(control, problem, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  fill(problem);
  try {
    await work();
  } catch (error) {
    fill(problem, error.message);
  } finally {
    control.removeAttribute("aria-busy");
  }
}

export const action = (id, title, problem, work, className = "") =>
  h("button", { id, className, type: "button", onclick: ({ currentTarget }) => doing(currentTarget, problem, work) },
    title);

/** Calls `look` until the view is left, and at once whenever the function that it returns is called. */
export function poll(signal, ms, look) {
  let [wake, isWanted] = [() => {}, false];
  (async () => {
    while (!signal.aborted) {
      isWanted = false;
      try {
        await look();
        if (!signal.aborted) showProblem();
      } catch (error) {
        if (!signal.aborted) showProblem(`${error.message} What is shown may be out of date.`);
      }
      if (!isWanted) await Promise.race([sleep(document.hidden ? 5 * ms : ms), new Promise((done) => (wake = done))]);
    }
  })();
  return () => ((isWanted = true), wake());
}

/** An element that is drawn again only when its values change, so that polling takes no focus or selection away. */
export function live(element, draw) {
  let shown;
  return Object.assign(element, {
    show(...values) {
      if (shown !== (shown = stringify(values))) fill(element, draw(...values));
    },
  });
}

/** The values of the form in `content`, or null if it was dismissed. */
export async function confirmed(title, content, verb, isDanger = false) {
  byId("asking")?.remove();
  const dialog = h("dialog", { id: "asking", "aria-labelledby": "asking-title" },
    h("form", { method: "dialog" }, h("h2", { id: "asking-title" }, title), content,
      h("div", { className: "actions ends" },
        h("button", { type: "button", autofocus: isDanger, onclick: () => dialog.close() }, "Go back"),
        h("button", { id: "confirm", className: isDanger ? "primary danger" : "primary" }, verb))));
  document.body.append(dialog);
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return ask("asking").finally(() => dialog.remove());
}

/** Saves what a route gives. Returns what the server said of it. */
export async function download(path) {
  const response = await call(path, undefined, { signal: null });
  const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Saved as ${name}. ${decodeURIComponent(response.headers.get("download-notice") ?? "")}`.trim();
}

export const asText = (value) => (typeof value === "string" ? value : value === undefined ? "" : stringify(value));

export function table(titles, rows) {
  const cell = (content, n) => h("td", { lang: typeof content === "string" ? language(content) : undefined },
    h("span", { className: "column" }, titles[n]), h("div", {}, content));
  return h("div", { className: "sheet", tabIndex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, titles.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell))))));
}
