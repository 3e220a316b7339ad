import { Problem, call, get } from "./api.js";
import { byId } from "./dom.js";
import * as editor from "./editor.js";

/** Larger results are asked for as a summary. */
const MOST_SHOWN_ELEMENTS = 2000;

const form = byId("options").elements;

/** A binary file that was opened, for as long as the editor shows the note about it. */
let binary;

export const dimensions = () => form.dimensions.value.trim();

/** A symbolic size that was not typed counts as 1. */
const sizeOf = (text) =>
  Number(/^(?:<=)?(\d+)$/.exec(text)?.[1] ?? dimensions().split(/[\s,]+/).find((it) => it.startsWith(`${text}=`))?.split("=")[1] ?? 1);

const elementCount = (shape) =>
  [...shape.matchAll(/\[([^\]]*)\]/g)]
    .map(([, sizes]) => sizes.split(",").reduce((count, size) => count * sizeOf(size), 1))
    .reduce((a, b) => a + b, 0);

export const outputFor = (executable) => elementCount(executable.result) > MOST_SHOWN_ELEMENTS ? "summary" : "data";

const compileFile = (file) => call("POST", `executables${form.platform.value && `?platform=${form.platform.value}`}`, file);

/** What the editor shows of a file: its text, or else a note with its signature. */
export async function open(file) {
  const start = new Uint8Array(await file.slice(0, 1024).arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[start[0]];
  if (encoding || !start.some((byte) => byte < 9)) return new TextDecoder(encoding).decode(await file.arrayBuffer());
  const { parameterNames, parameters, result } = await compileFile(file);
  const lines = [`${file.name} is a binary program. It takes`, ...parameters.map((shape, i) => `  ${parameterNames[i]}: ${shape}`), `and gives ${result}.`];
  binary = { file, note: lines.map((line) => `// ${line.replace(/\s/g, " ")}\n`).join("") };
  return binary.note;
}

/** Compiles the editor's program. That costs nothing when it has not changed. */
export const compile = () => editor.text() === binary?.note
  ? compileFile(binary.file)
  : call("POST", "executables", JSON.stringify({ hlo: editor.text(), platform: form.platform.value || undefined }));

/** Runs an executable with the form's options. The reply is a job if the module has feeds. */
export function execute(executable, extra = {}) {
  const typed = form.arguments.value.trim();
  const request = JSON.stringify({
    executable: executable.id,
    output: outputFor(executable),
    random: typed ? undefined : true,
    dimensions: dimensions() || undefined,
    replicas: form.replicas.valueAsNumber || undefined,
    repeat: form.repeat.valueAsNumber > 1 ? form.repeat.valueAsNumber : undefined,
    compare: form.compare.checked || undefined,
    findNonFinite: form.findNonFinite.checked || undefined,
    infeed: executable.infeeds.length && form.feed.checked ? { random: true, steps: -1 } : undefined,
    ...extra,
  });
  // The arguments go as they were typed: JavaScript would round 64-bit integers, and refuse NaN.
  return call("POST", "executions", typed ? `${request.slice(0, -1)},"arguments":${typed}}` : request);
}

/** The job once it has ended. It throws the problem of one that failed. */
export async function awaitEnd(job, output) {
  let latest = job;
  do {
    latest = await get(`jobs/${job.id}?wait=20s&output=${output}`);
  } while (latest.state === "QUEUED" || latest.state === "RUNNING");
  if (latest.state === "FAILED") throw new Problem(latest.problem);
  return latest;
}
