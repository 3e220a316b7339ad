// The form under the editor, and the requests that it describes.

import { call, withQuery } from "./api.js";
import { button, byId, fill, onFiles } from "./dom.js";
import { ChosenFiles, isArchive, stem } from "./file-list.js";
import { sum } from "./format.js";
import * as program from "./program.js";

const STORAGE_KEY = "millrace.options";

/** Larger results are asked for as a summary. */
const MAX_SHOWN_ELEMENTS = 2000;

const form = byId("options");
const fields = form.elements;
const named = [...fields].filter((field) => field.name);
const property = (field) => field.type === "checkbox" ? "checked" : "value";
const values = () => Object.fromEntries(named.map((field) => [field.name, field[property(field)]]));
const listeners = [];

export const argumentFiles = new ChosenFiles(byId("chosen-arguments"), changed);

function changed() {
  clearArgumentProblem();
  listeners.forEach((listener) => listener());
}

export const onChange = (listener) => listeners.push(listener);

function assign(given) {
  named.filter((field) => field.name in given).forEach((field) => (field[property(field)] = given[field.name]));
}

/** For another program. Only the platform stays. */
export function reset(given = {}) {
  const platform = fields.platform.value;
  form.reset();
  assign({ platform, ...given });
  argumentFiles.remove();
}

export const restore = () => assign(JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? {});

export const settings = () => [values(), argumentFiles.files.map(({ name, lastModified }) => [name, lastModified])];

export const dimensions = () => fields.dimensions.value.trim();

const hasRandomConstants = () => fields.constants.checked && !byId("elided").hidden;

export const compileOptions = () => ({ platform: fields.platform.value, random: hasRandomConstants() });

export const hasFeeds = (executable) => executable.infeeds.length + executable.outfeeds.length > 0;

/** A symbolic size that was not typed may be anything. */
const sizeOf = (text) =>
  Number(/^(?:<=)?(\d+)$/.exec(text)?.[1] ?? dimensions().split(/[\s,]+/).find((it) => it.startsWith(`${text}=`))?.split("=")[1] ?? 1);

const elementCount = (shape) =>
  sum([...shape.matchAll(/\[([^\]]*)\]/g)], ([, sizes]) => sizes.split(",").reduce((count, size) => count * sizeOf(size), 1));

export const outputFor = (executable) => elementCount(executable.result) > MAX_SHOWN_ELEMENTS ? "summary" : "data";

function partName(file, { parameterNames }) {
  if (isArchive(file)) return "arguments";
  const position = parameterNames.length === 1 ? 0 : parameterNames.findIndex((name) => name.replace(/\.\d+$/, "") === stem(file));
  return position < 0 ? stem(file) : `arg${position}`;
}

/** An execution as the form describes it now. It can be sent more than once, and gives the same each time. */
export function describe(executable) {
  const body = new FormData();
  body.append("executable", executable.id);
  // As they were typed: JavaScript would round 64-bit integers, and refuse NaN.
  if (fields.arguments.value.trim()) body.append("arguments", new Blob([fields.arguments.value], { type: "application/json" }));
  argumentFiles.files.forEach((file) => body.append(partName(file, executable), file));
  const isFed = executable.infeeds.length > 0 && fields.feed.checked;
  const common = {
    "seed": 0,
    "random": fields.random.checked,
    "dimensions": dimensions(),
    "replicas": fields.replicas.value,
    "infeed.random": isFed,
    "infeed.steps": isFed && -1,
  };
  return {
    madeUp: [
      common.random && executable.parameters.length > 0 && "missing arguments",
      hasRandomConstants() && "elided constants",
    ].filter(Boolean),
    asked: {
      output: outputFor(executable),
      repeat: fields.repeat.valueAsNumber > 1 && fields.repeat.value,
      compare: fields.compare.checked,
      findNonFinite: fields.findNonFinite.checked,
    },
    send: (options, transport) => call("POST", withQuery("executions", { ...common, ...options }), { body, ...transport })
      .catch((problem) => {
        problem.isOfArguments = !problem.line && (problem.code === "unreadable" || /argument|parameter/.test(problem.message));
        throw problem;
      }),
  };
}

export function clearArgumentProblem() {
  byId("argument-problem").hidden = true;
  fields.arguments.removeAttribute("aria-invalid");
}

export function showArgumentProblem({ message }, retry) {
  const missing = /^the module takes (\d+) arguments, but (\d+) came, and (argument \d+ is missing)/.exec(message);
  const useRandom = () => {
    fields.random.checked = true;
    changed();
    retry();
  };
  fill(byId("argument-problem"), missing
    ? [`Given ${missing[2]} of ${missing[1]}: ${missing[3]}. Type the arguments, or choose files. `, button("Use random values", useRandom)]
    : message).hidden = false;
  fields.arguments.setAttribute("aria-invalid", true);
}

program.onChange(() => {
  const { text } = program.current();
  byId("elided").hidden = !text.includes("{...}");
  byId("fed").hidden = !text.includes("infeed") && !program.current().file;
  clearArgumentProblem();
});
form.addEventListener("input", changed);
window.addEventListener("pagehide", () => sessionStorage.setItem(STORAGE_KEY, JSON.stringify(values())));
onFiles(byId("choose-arguments"), byId("argument-files"), (files) => argumentFiles.add(files));
