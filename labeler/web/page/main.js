// The frame: the header, the line for problems, and the view that the address names.
import { get } from "./api.js";
import { byId, fill, focusView, h, showProblem } from "./dom.js";
import { showFigures } from "./review/figures.js";
import { showAudit, showDoubtful } from "./review/queues.js";
import { showSearch } from "./review/search.js";
import { PAGES, withJobTabs } from "./service/views.js";
import { takeToken } from "./token.js";

// A job's tabs, at #/jobs/ID/NAME. `show` takes its element, the job's status, a signal that it was left, and
// whatever follows the name in the address.
const REVIEWING = {
  audit: { title: "Random audit", show: showAudit },
  doubtful: { title: "Doubtful", show: showDoubtful },
  search: { title: "Search", show: showSearch },
  figures: { title: "Figures", show: showFigures },
};
const IS_SERVICE = document.body.dataset.command === "serve";
const TABS = IS_SERVICE ? withJobTabs(REVIEWING) : REVIEWING;
const named = (views) => `(${Object.keys(views).join("|")})(?:/([\\w-]+))?$`;
const [OF_A_JOB, OF_A_PAGE] = [new RegExp(`^#/jobs/([\\w-]+)/${named(TABS)}`), new RegExp(`^#/${named(PAGES)}`)];

let leaving = new AbortController();

const link = (href, name, title, current) =>
  h("a", { href, id: `tab-${name}`, "aria-current": name === current ? "page" : undefined },
    title, h("span", { className: "badge" }));

async function showTab(view, signal, id, tab, rest) {
  fill(byId("tabs"), Object.entries(TABS).map(([name, { title }]) => link(`#/jobs/${id}/${name}`, name, title, tab)));
  document.title = `${TABS[tab].title} · Labelwright`;
  const job = await get(`jobs/${id}`);
  if (signal.aborted) return;
  fill(byId("job-name"), job.name);
  await TABS[tab].show(view, job, signal, rest);
}

async function showPage(view, signal, page, rest) {
  fill(byId("tabs"));
  const server = await get("server");
  if (signal.aborted) return;
  page ??= server.has_student && server.problem ? "try" : "jobs";
  const offered = Object.entries(PAGES).filter(([, { isOffered }]) => isOffered?.(server) ?? true);
  fill(byId("tabs"), offered.map(([name, { title }]) => link(`#/${name}`, name, title, page)), link("docs", "docs", "API"));
  document.title = `${PAGES[page].title} · Labelwright`;
  await PAGES[page].show(view, server, signal, rest);
}

/** Each view gets an element of its own, so that a late reply to an earlier view draws nowhere. */
async function route() {
  takeToken();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const view = h("div", {}, h("p", { className: "empty" }, "Loading…"));
  showProblem();
  fill(byId("view"), view);
  focusView();
  fill(byId("job-name"));
  byId("reviewer").hidden = true;
  try {
    const ofJob = location.hash.match(OF_A_JOB)?.slice(1);
    if (ofJob) await showTab(view, signal, ...ofJob);
    else if (IS_SERVICE) await showPage(view, signal, ...(location.hash.match(OF_A_PAGE)?.slice(1) ?? []));
    else location.replace("#/jobs/local/audit"); // The one job of `labeler review`.
  } catch (error) {
    fill(view);
    if (!signal.aborted) showProblem(error.message);
  }
}

addEventListener("hashchange", route);
route();
