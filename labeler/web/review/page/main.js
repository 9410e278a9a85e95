// The frame: the header, the line for problems, and the view that the address names.
import { get } from "./api.js";
import { byId, fill, focusView, h, showProblem } from "./dom.js";
import { showFigures } from "./figures.js";
import { showJobs } from "./jobs.js";
import { showAudit, showDoubtful } from "./queues.js";
import { showSearch } from "./search.js";
import { takeToken } from "./token.js";

// A job's tabs, at #/jobs/ID/NAME. `show` takes its element, the job's status, a signal that it was left, and
// whatever follows the name in the address.
const TABS = {
  audit: { title: "Random audit", show: showAudit },
  doubtful: { title: "Doubtful", show: showDoubtful },
  search: { title: "Search", show: showSearch },
  figures: { title: "Figures", show: showFigures },
};
const ADDRESS = new RegExp(`^#/jobs/([\\w-]+)/(${Object.keys(TABS).join("|")})(?:/([\\w-]+))?$`);

let leaving = new AbortController();

/** Each view gets an element of its own, so that a late reply to an earlier view draws nowhere. */
async function route() {
  takeToken();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [, id, tab, rest] = location.hash.match(ADDRESS) ?? [];
  const view = h("div", {}, h("p", { className: "empty" }, "Loading…"));
  const link = ([name, { title }]) =>
    h("a", { href: `#/jobs/${id}/${name}`, id: `tab-${name}`, "aria-current": name === tab ? "page" : undefined },
      title, h("span", { className: "badge" }));
  showProblem();
  fill(byId("view"), view);
  focusView();
  fill(byId("tabs"), id && Object.entries(TABS).map(link));
  fill(byId("job-name"));
  byId("reviewer").hidden = true;
  document.title = `${TABS[tab]?.title ?? "Jobs"} · Labelwright`;
  try {
    if (!id) return await showJobs(view, signal);
    const job = await get(`jobs/${id}`);
    if (signal.aborted) return;
    fill(byId("job-name"), [job.task, job.model].filter(Boolean).join(" · "));
    await TABS[tab].show(view, job, signal, rest);
  } catch (error) {
    fill(view);
    if (!signal.aborted) showProblem(error.message);
  }
}

addEventListener("hashchange", route);
route();
