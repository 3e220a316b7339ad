import { NPZ, call, get } from "./api.js";
import { bar, byId, fill, hint, html, link, problemBox, save } from "./dom.js";
import { LiveTable } from "./live-table.js";
import { OutfeedPlot } from "./outfeed.js";
import { lineLink } from "./panel.js";
import { defineTab, refresh, selectTab } from "./tabs.js";
import { outcomeView, valueView } from "./values.js";

const STORAGE_KEY = "millrace.job";

const list = new LiveTable(byId("job-list"), ["Job", "Program", "State", "Fed / sent", "", ""], "No jobs. A module with infeed or outfeed runs as one.");

/** The programs of the jobs that this page started, and the names of all executables. */
const programs = new Map();
const modules = new Map();
let details = null;

export const shortId = (id) => id.slice(0, 8);

const isLive = (job) => job.state === "QUEUED" || job.state === "RUNNING";

const nameOf = (job) => programs.get(job.id)?.name ?? modules.get(job.executable);

/** One job, with its outfeed and whatever it has left behind. It is never shown in another program's place. */
class JobDetails {
  #title = html("h2", { class: "caption" });
  #waiting = html("p", { class: "hint line" });
  #ending = html("div");
  #state = html("div");
  #hasEnded = false;

  constructor(id) {
    Object.assign(this, { id, plot: new OutfeedPlot(id) });
    sessionStorage.setItem(STORAGE_KEY, id);
    fill(byId("job"), this.#title, this.#waiting, this.plot.node,
      bar(link("Show its state", () => this.#showState(), { title: "The variables of its loop, between two steps" })), this.#state, this.#ending);
  }

  async refresh(job) {
    const waiting = job.replicas.find(({ waitingOn }) => waitingOn)?.waitingOn;
    this.#title.textContent = `Job ${shortId(job.id)} of ${nameOf(job)}`;
    this.#waiting.textContent = `${job.state} on ${job.replicas.map(({ device }) => device).join(", ")}${waiting ? `, waiting on ${waiting}` : ""}`;
    await this.plot.refresh();
    if (isLive(job) || this.#hasEnded) return;
    const shown = programs.get(job.id);
    const whole = await get(`jobs/${job.id}?output=summary`);
    this.#hasEnded = true;
    fill(this.#ending,
      job.state === "FAILED" && problemBox(job.problem.detail, " ", shown && lineLink(shown, job.problem.line)),
      whole.results && [bar(html("h3", {}, "Results"), this.#download("", "results")), outcomeView(whole, shown)]);
  }

  #download(route, what) {
    return link("Download as npz", async () => save(`${shortId(this.id)}-${what}.npz`, await get(`jobs/${this.id}${route}`, { accept: NPZ })));
  }

  async #showState() {
    fill(this.#state, await get(`jobs/${this.id}/state?output=summary`).then(
      ({ step, value }) => [bar(html("h3", {}, `State of replica 0 after step ${step}`), this.#download("/state", "state")), valueView(value)],
      (problem) => hint(problem.message)));
  }
}

export function followJob(id, shown) {
  if (shown) programs.set(id, shown);
  if (details?.id !== id) details = new JobDetails(id);
  list.mark(id);
  selectTab("jobs");
}

// Cancelling has a route of its own, which deletes nothing however late or often it is called.
const cancel = ({ id }) => call("POST", `jobs/${id}/cancel`).then(refresh);

const forget = (job) => confirm(`Forget job ${shortId(job.id)} of ${nameOf(job)}? Its results, state and outfeed are deleted for good.`)
  && call("DELETE", `jobs/${job.id}`).then(refresh);

const row = (job) => [
  link(shortId(job.id), () => {
    details = new JobDetails(job.id);
    refresh();
  }, { title: job.id }),
  html("span", { title: nameOf(job) }, nameOf(job)),
  job.state,
  `${job.replicas[0]?.infeedSteps ?? 0} / ${job.replicas[0]?.outfeedSteps ?? 0}`,
  link("Cancel", () => cancel(job), { disabled: !isLive(job) }),
  link("Forget…", () => forget(job), { disabled: isLive(job) }),
];

async function learnNames(jobs) {
  if (jobs.every((job) => nameOf(job))) return;
  (await get("executables")).forEach(({ id, module }) => modules.set(id, module));
  jobs.filter((job) => !nameOf(job)).forEach(({ executable }) => modules.set(executable, shortId(executable)));
}

async function showJobs() {
  const followed = details;
  const jobs = await get("jobs");
  await learnNames(jobs);
  list.update(jobs.map((job) => [job.id, row(job)]));
  list.mark(details?.id);
  // One that was chosen since may be too new for this list.
  if (!followed || followed !== details) return;
  const job = jobs.find(({ id }) => id === followed.id);
  if (job) return followed.refresh(job);
  details = null;
  fill(byId("job"));
}

defineTab("jobs", { enter: () => list.tidy(), refresh: showJobs });
if (sessionStorage.getItem(STORAGE_KEY)) details = new JobDetails(sessionStorage.getItem(STORAGE_KEY));
