import { hint, html, table } from "./dom.js";
import { rounded, significant } from "./format.js";
import { lineLink } from "./panel.js";

export const leaves = (literal) => literal.tuple ? literal.tuple.flatMap(leaves) : [literal];

function dataText(data, depth = 0) {
  if (!Array.isArray(data)) return Object.is(data, -0) ? "-0" : String(data);
  const separator = Array.isArray(data[0]) ? `,\n${" ".repeat(depth + 1)}` : ", ";
  return `[${data.map((item) => dataText(item, depth + 1)).join(separator)}]`;
}

export function valueView(literal) {
  const arrays = leaves(literal);
  if (arrays.some((array) => "mean" in array)) {
    return table(["Shape", "Min", "Max", "Mean", "NaNs"], arrays.map(({ shape, min, max, mean, nanCount }) =>
      [shape, min, max, typeof mean === "number" ? significant(mean) : mean, nanCount]));
  }
  return html("pre", { tabindex: 0 }, arrays.map((array) => `${array.shape}\n${dataText(array.data ?? "")}`).join("\n\n"));
}

const FINDINGS = {
  nan: "A NaN that reaches the result comes from",
  infinity: "An infinity that reaches the result, or makes its NaN, comes from",
  divergence: "The first to differ from the reference is",
  callback: "Python would be called by",
};

/** `shown` is the program whose lines they name, if the page has it. */
function findingView({ kind, opcode, shape, instruction, line, source, replica, operands, omitted }, replicas, shown) {
  return html("div", { class: "finding" },
    html("p", {}, `${FINDINGS[kind]} ${opcode} ${shape} '${instruction}'${replicas > 1 ? ` on replica ${replica}` : ""} `,
      shown ? lineLink(shown, line) : line > 0 && `line ${line}`,
      source && [", traced at ", html("code", {}, source)]),
    operands && valueView({ tuple: operands }),
    omitted > 0 && hint(`${omitted} more were reached.`));
}

/** What an execution or a job gave. */
export const outcomeView = ({ findings, results, comparison }, shown) => [
  findings.map((finding) => findingView(finding, results.length, shown)),
  results.map((result, replica) => [results.length > 1 && html("h3", {}, `Replica ${replica}`), valueView(result)]),
  comparison && [
    html("h3", {}, "Largest difference from the reference"),
    table(["Replica", "Leaf", "Absolute", "Relative"],
      comparison.map((it) => [it.replica, it.leaf, rounded(it.maxAbsoluteDifference), rounded(it.maxRelativeDifference)])),
  ],
];
