import { call } from "./api.js";
import { byId, fill, hint, onFiles, problemBox } from "./dom.js";
import { ChosenFiles, isArchive, stem } from "./file-list.js";
import { counted, shortened } from "./format.js";
import { followModel } from "./models.js";
import * as program from "./program.js";
import { Progress } from "./progress.js";

const form = byId("publish");
const status = byId("publication");
const chosen = new ChosenFiles(byId("chosen-model"), () =>
  fill(status, chosen.files.length > 0 && chosen.files.every(isArchive) && hint("With no program among the files, the editor's is published.")));

export function chooseModelFiles(files) {
  const programFile = files.findLast((file) => !isArchive(file));
  // There is one program, so a new one replaces the last.
  if (programFile) chosen.remove(chosen.files.filter((file) => !isArchive(file)));
  chosen.add(files);
  if (programFile && !form.elements.model.value) form.elements.model.value = stem(programFile).replace(/[^\w.-]/g, "-");
}

async function publish(name, progress) {
  const programs = chosen.files.filter((file) => !isArchive(file));
  if (!chosen.files.length) throw new Error("Choose a program, its weights, or both.");
  if (programs.length > 1) throw new Error(`A model has one program. Remove all but one of ${programs.map((file) => file.name).join(", ")}.`);
  const body = new FormData();
  body.append("name", name);
  body.append("hlo", programs[0] ?? program.current().file ?? new Blob([program.current().text]));
  chosen.files.filter(isArchive).forEach((file) => body.append("arguments", file));
  progress.say("Uploading, compiling and loading…");
  const { version, unused } = await call("POST", "executables", { body, signal: progress.signal });
  chosen.remove();
  followModel(name);
  return hint(`Version ${version} of ${name} serves now.`,
    unused.length > 0 && ` It has no use for ${counted(unused.length, "array")}: ${shortened(unused.join(", "), 200)}`);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const submit = form.querySelector(".primary");
  const progress = new Progress();
  submit.disabled = true;
  fill(status, progress.node);
  fill(status, await progress.follow(() => publish(form.elements.model.value.trim(), progress)).catch((problem) => progress.signal.aborted
    ? hint("Stopped. If the upload was already complete, the version still appears below.")
    : problemBox(problem.line ? `Line ${problem.line}: ${problem.message}` : problem.message)));
  submit.disabled = false;
});
form.elements.model.addEventListener("input", () => status.querySelector(".problem")?.remove());
onFiles(byId("choose-model"), byId("model-files"), chooseModelFiles);
