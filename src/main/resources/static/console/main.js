import "./devices.js";
import "./graph.js";
import "./profile.js";
import { get } from "./api.js";
import { byId, html, onFiles } from "./dom.js";
import { isArchive } from "./file-list.js";
import * as options from "./options.js";
import * as program from "./program.js";
import { Progress } from "./progress.js";
import { chooseModelFiles } from "./publish.js";
import { run } from "./result.js";
import { openTab, selectTab } from "./tabs.js";

const EXAMPLES = [
  { file: "softmax.hlo", title: "Softmax", options: { arguments: "[[[1, 2, 3], [0, 0, 0]]]" } },
  { file: "attention.hlo", title: "Attention", options: { random: true } },
  {
    file: "train.hlo",
    title: "Training on 4 replicas",
    options: { replicas: 4, feed: true },
    // Many small steps, so that there is time to watch the loss fall.
    adapt: (text) => text.replaceAll("500", "200000").replace(/(?<=learning_rate = f32\[\] constant\()[\d.]+/, "0.0005"),
  },
];

const holdsArguments = (file) => isArchive(file) || /\.npy$/i.test(file.name);

let opening = null;

/** Of two programs that are being opened, the later wins. */
async function open(name, read, given) {
  opening?.stop();
  const progress = (opening = new Progress());
  progress.say(`Opening ${name}…`);
  byId("program-name").after(progress.node);
  try {
    program.open(await progress.follow(() => read(progress.signal)));
  } catch (problem) {
    if (progress.signal.aborted) return;
    throw new Error(`${name}: ${problem.message}`);
  }
  if (given) options.reset(given);
  selectTab(openTab() === "profile" ? "result" : openTab());
}

const openExample = ({ file, adapt = (text) => text, options: given }) =>
  open(file, async (signal) => ({ name: file, text: adapt(await get(`console/examples/${file}`, { signal })) }), given);

/** A file that is opened again, after an edit elsewhere, keeps its arguments. */
async function openFiles(files) {
  const file = files.find((it) => !holdsArguments(it));
  if (file) await open(file.name, (signal) => program.read(file, signal), file.name === program.current().opened.name ? null : {});
  options.argumentFiles.add(files.filter(holdsArguments));
}

// An action with no place of its own fails here, and the next one clears that.
window.addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  byId("problem").textContent = event.reason.message;
  byId("problem").hidden = false;
});
["click", "input", "drop", "submit"].forEach((type) => window.addEventListener(type, () => (byId("problem").hidden = true), true));

byId("options").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
  byId("output").scrollIntoView({ block: "nearest" });
});
window.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && byId("options").requestSubmit());
window.addEventListener("dragover", (event) => event.preventDefault());
window.addEventListener("drop", (event) => {
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  (byId("models").contains(event.target) ? chooseModelFiles : openFiles)(files);
});
onFiles(byId("open"), byId("file"), openFiles);
byId("example").append(...EXAMPLES.map(({ title }, i) => html("option", { value: i }, title)));
byId("example").addEventListener("change", ({ target }) => openExample(EXAMPLES[target.value]));
program.onChange(() => {
  const { name } = program.current();
  const example = EXAMPLES.findIndex(({ file }) => file === name);
  byId("example").value = example < 0 ? "" : example;
});

selectTab("result");
if (program.restore()) options.restore();
else openExample(EXAMPLES[0]);
