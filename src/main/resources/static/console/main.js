import { get } from "./api.js";
import { showDevices } from "./devices.js";
import { byId, hint, html } from "./dom.js";
import * as editor from "./editor.js";
import { showGraph } from "./graph.js";
import { showJobs } from "./jobs.js";
import { plotOutfeed } from "./outfeed.js";
import { showProfile } from "./profile.js";
import { awaitEnd, compile, execute, open, outputFor } from "./program.js";
import { showResult } from "./result.js";

const REFRESH_MILLIS = 700;

const EXAMPLES = [
  { file: "softmax.hlo", title: "Softmax", arguments: "[[[1, 2, 3], [0, 0, 0]]]" },
  { file: "attention.hlo", title: "Attention" },
  { file: "train.hlo", title: "Training on 4 replicas", replicas: 4 },
];

const form = byId("options");
const hasFeeds = (executable) => executable.infeeds.length + executable.outfeeds.length > 0;

async function profile() {
  const executable = await compile();
  if (hasFeeds(executable)) {
    byId("profile").replaceChildren(hint("To profile a module with feeds, post it with profile=true and read its job."));
    return;
  }
  byId("profile").replaceChildren(hint("Running…"));
  showProfile((await execute(executable, { profile: true })).profile);
}

const LIVE_TABS = { jobs: showJobs, devices: showDevices };
const TABS = { result: () => {}, graph: async () => showGraph(await compile()), profile, ...LIVE_TABS };
let openTab = "result";

function selectTab(name) {
  openTab = name;
  for (const tab of document.querySelectorAll("[role=tab]")) {
    tab.setAttribute("aria-selected", tab.dataset.tab === name);
    byId(tab.dataset.tab).hidden = tab.dataset.tab !== name;
  }
  return TABS[name]();
}

async function run() {
  byId("problem").hidden = true;
  byId("result").replaceChildren();
  byId("run").disabled = true;
  const [executable, reply] = await compile()
    .then(async (compiled) => [compiled, await execute(compiled)])
    .finally(() => (byId("run").disabled = false));
  if (!hasFeeds(executable)) {
    showResult(executable, reply);
    await selectTab(openTab in LIVE_TABS ? "result" : openTab);
    return;
  }
  await Promise.all([selectTab("jobs"), plotOutfeed(reply.id)]);
  const job = await awaitEnd(reply, outputFor(executable));
  if (job.results) showResult(executable, job);
}

function load(text, options = {}) {
  editor.setText(text);
  form.elements.arguments.value = options.arguments ?? "";
  form.elements.dimensions.value = "";
  form.elements.replicas.value = options.replicas ?? "";
  byId("problem").hidden = true;
  return selectTab(openTab === "profile" ? "result" : openTab);
}

const loadExample = async (example) => load(await get(`console/examples/${example.file}`), example);

const loadFile = async (file) => file && load(await open(file));

// Every failed action ends here.
window.addEventListener("unhandledrejection", (event) => {
  const { message, line, column } = event.reason;
  event.preventDefault();
  byId("problem").textContent = message;
  byId("problem").hidden = false;
  if (line) editor.showError(line, column, message);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
window.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
window.addEventListener("dragover", (event) => event.preventDefault());
window.addEventListener("drop", (event) => {
  event.preventDefault();
  loadFile(event.dataTransfer.files[0]);
});
byId("open").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", (event) => loadFile(event.target.files[0]));
byId("example").append(...EXAMPLES.map((example) => html("option", {}, example.title)));
byId("example").addEventListener("change", (event) => loadExample(EXAMPLES[event.target.selectedIndex]));
for (const tab of document.querySelectorAll("[role=tab]")) {
  tab.addEventListener("click", () => selectTab(tab.dataset.tab));
}
setInterval(() => document.hidden || LIVE_TABS[openTab]?.(), REFRESH_MILLIS);
loadExample(EXAMPLES[0]);
