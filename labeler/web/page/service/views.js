// What `labeler serve` adds to the frame.
import { showJobs } from "./jobs.js";
import { showNewJob } from "./new-job.js";
import { showOverview } from "./overview.js";
import { showStudent } from "./student.js";
import { showServed } from "./try-chat.js";

// At #/NAME. `show` takes its element, what /server gives, a signal that it was left, and whatever follows the name.
export const PAGES = {
  jobs: { title: "Jobs", show: showJobs },
  new: { title: "New job", show: showNewJob },
  try: { title: "Try the student", show: showServed, isOffered: (server) => server.has_student },
};

export const withJobTabs = (reviewing) => ({
  overview: { title: "Overview", show: showOverview },
  ...reviewing,
  student: { title: "Student", show: showStudent },
});
