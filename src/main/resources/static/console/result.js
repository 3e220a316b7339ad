import { amount, byId, bytes, hint, html, link, rounded, table } from "./dom.js";
import { showLines } from "./editor.js";

export const leaves = (literal) => literal.tuple ? literal.tuple.flatMap(leaves) : [literal];

function dataText(data, depth = 0) {
  if (!Array.isArray(data)) return Object.is(data, -0) ? "-0" : String(data);
  const separator = Array.isArray(data[0]) ? `,\n${" ".repeat(depth + 1)}` : ", ";
  return `[${data.map((item) => dataText(item, depth + 1)).join(separator)}]`;
}

function valueView(literal) {
  const arrays = leaves(literal);
  if (arrays.some((array) => "mean" in array)) {
    return table(["Shape", "Min", "Max", "Mean", "NaNs"],
      arrays.map((array) => [array.shape, ...[array.min, array.max, array.mean, array.nanCount].map((value) => value ?? "")]));
  }
  return html("pre", {}, arrays.map((array) => `${array.shape}\n${dataText(array.data ?? "")}`).join("\n\n"));
}

const callbackView = (finding) =>
  html("div", {},
    html("p", {}, `Callback${finding.source ? ` at ${finding.source}` : ""}, `,
      link(`line ${finding.line}`, () => showLines([finding.line]))),
    valueView({ tuple: finding.operands ?? [] }),
    ...finding.omitted ? [hint(`${finding.omitted} more were reached.`)] : []);

const findingView = (finding) => finding.kind === "callback" ? callbackView(finding) :
  html("p", {}, `First ${finding.kind}: ${finding.opcode} ${finding.shape} '${finding.instruction}', `,
    link(`line ${finding.line}`, () => showLines([finding.line])));

export function showResult(executable, reply) {
  const facts = [
    reply.platform,
    executable.cached ? "cached" : `compiled in ${rounded(executable.compileMillis)} ms`,
    `ran in ${rounded(reply.timings.executeMillis.reduce((a, b) => Math.min(a, b)))} ms`,
  ];
  // A program with symbolic sizes has no figures of its own.
  if (executable.peakMemoryBytes) {
    facts.push(`${executable.kernelCount} kernel${executable.kernelCount === 1 ? "" : "s"}`,
      amount(executable.flops, "FLOP"), `${bytes(executable.peakMemoryBytes)} at peak`);
  }
  const parts = [hint(facts.join(" · ")), ...reply.findings.map(findingView)];
  reply.results.forEach((result, replica) =>
    parts.push(html("h2", {}, reply.results.length > 1 ? `Replica ${replica}` : "Result"), valueView(result)));
  if (reply.comparison) {
    parts.push(html("h2", {}, "Largest difference from the reference"), table(["Replica", "Leaf", "Absolute", "Relative"],
      reply.comparison.map((it) => [it.replica, it.leaf, rounded(it.maxAbsoluteDifference), rounded(it.maxRelativeDifference)])));
  }
  byId("result").replaceChildren(...parts);
}
