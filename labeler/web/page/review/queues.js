// The two queues in which the server chooses the next row.
import { count, h } from "../dom.js";
import { showReview } from "./review.js";

const queueTab = (queue, about, finished) => (view, job, signal) =>
  showReview(view, job, signal, {
    queue,
    top: h("p", { className: "hint" }, about),
    next: () => ({}),
    withoutRow({ queues }, actions) {
      const left = queues[queue].total - queues[queue].done;
      return h("div", { className: "card empty" },
        h("h1", {}, left ? "The rows that are left are open in other tabs." : finished),
        left > 0 && h("p", {}, `Left: ${count(left)}. One that is not answered in ten minutes is free again.`),
        actions({ mayRetry: left > 0 }));
    },
  });

export const showAudit = queueTab("audit",
  "Rows come in a fixed random order. Only these count towards the figures.", "Every row has been audited.");

export const showDoubtful = queueTab("doubtful",
  "Split votes, flagged results and failures. Answers here go into training, but into no figure.",
  "No doubtful row is waiting.");
