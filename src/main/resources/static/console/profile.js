import { bar, choice, fill, hint, html, link, save, table } from "./dom.js";
import { amount, counted, percent, rounded, sum } from "./format.js";
import * as options from "./options.js";
import { Panel, lineLink, madeUpNotice } from "./panel.js";
import { peaksOf } from "./peaks.js";
import { onKernelSelected, selectKernel, selectedKernel } from "./selection.js";
import { defineTab, selectTab } from "./tabs.js";

const TIME_TO_MEASURE_MILLIS = 1500;
const MIN_RUNS = 5;
const MAX_RUNS = 51;

const UNNAMED = "(no name)";

const panel = new Panel("profile", "Runs the program several times, and times each kernel.", measure);
let markSelected = () => {};

/** The ways to group kernels that the program's names allow: each level of its layers, its source lines, and their kinds. */
function groupings(kernels) {
  const path = ({ main }) => main.layer ? main.layer.split("/") : [];
  const depth = Math.min(6, Math.max(0, ...kernels.map((kernel) => path(kernel).length)));
  const levels = Array.from({ length: depth }, (_, i) =>
    [depth > 1 ? `Layer, level ${i + 1}` : "Layer", (kernel) => path(kernel).slice(0, i + 1).join("/")]);
  const divides = ([, key]) => new Set(kernels.map(key)).size > 1;
  return new Map([...levels, ["Source line", ({ main }) => main.source], ["Kind", ({ name }) => name.replace(/\.\d+$/, "")]].filter(divides));
}

function rateCell(kernels, rate, unit, peaks) {
  const value = sum(kernels, (kernel) => kernel[rate] * kernel.millis) / (sum(kernels, ({ millis }) => millis) || 1);
  return [amount(value, unit), peaks && html("small", {}, `${percent(value, peaks[rate])} of peak`)];
}

function figures(kernels, total, peaks) {
  const millis = sum(kernels, (kernel) => kernel.millis);
  return [
    [`${rounded(millis)} ms`, html("small", {}, html("meter", { value: millis, max: total }), ` ${percent(millis, total)}`)],
    rateCell(kernels, "flopsPerSecond", "FLOP/s", peaks),
    rateCell(kernels, "bytesPerSecond", "B/s", peaks),
  ];
}

function kernelTable(kernels, total, peaks, shown) {
  const inGraph = (name) => {
    selectKernel(name);
    selectTab("graph");
  };
  const view = table(["Kernel", "From", "Time", "Arithmetic", "Memory"], kernels.map((kernel) => {
    const { name, launches, lines, main } = kernel;
    return [
      [link(name, () => inGraph(name), { title: "Show it in the graph" }), html("small", {}, launches > 1 ? `${main.shape} × ${launches}` : main.shape)],
      [main.layer || main.name, html("small", {}, lineLink(shown, main.line, lines), ` ${main.source.replace(/^.*[/\\]/, "")}`)],
      ...figures([kernel], total, peaks),
    ];
  }));
  kernels.forEach(({ name }, i) => (view.tBodies[0].rows[i].dataset.kernel = name));
  return view;
}

function profileView(profile, runs, peaks, shown) {
  const { kernels } = profile;
  const total = sum(kernels, ({ millis }) => millis);
  const ways = groupings(kernels);
  const list = html("div", { class: "times" });
  const showKernels = (chosen) => kernelTable(chosen, total, peaks, shown);
  const show = (way) => {
    if (!ways.has(way)) return fill(list, showKernels(kernels));
    const groups = [...Map.groupBy(kernels, (kernel) => ways.get(way)(kernel) || UNNAMED)]
      .sort(([, a], [, b]) => sum(b, ({ millis }) => millis) - sum(a, ({ millis }) => millis));
    const open = (name, members) => fill(list, bar(html("strong", {}, name), link("Back", () => show(way))), showKernels(members)).querySelector("button").focus();
    return fill(list, table([way, "Kernels", "Time", "Arithmetic", "Memory"],
      groups.map(([name, members]) => [link(name, () => open(name, members)), members.length, ...figures(members, total, peaks)])));
  };
  markSelected = () => list.querySelectorAll("tr[data-kernel]").forEach((row) => {
    if (row.classList.toggle("selected", row.dataset.kernel === selectedKernel())) row.scrollIntoView({ block: "nearest" });
  });
  onKernelSelected("profile", shown, kernels, markSelected);
  return [
    hint(`${rounded(total)} ms in ${counted(kernels.length, "kernel")}, each the median of ${runs} runs. `, peaks
      ? `Peaks measured here: ${amount(peaks.flopsPerSecond, "FLOP/s")} in an f32 product, and ${amount(peaks.bytesPerSecond, "B/s")} from memory, which data in a cache can exceed.`
      : "The device has no room now to measure its peaks."),
    bar(choice("Group by", ["Kernel", ...ways.keys()].map((way) => [way, way]), "Kernel", show),
      link("Measure again", measure),
      link("Save the trace, for Perfetto", () => save("millrace-trace.json", new Blob([JSON.stringify(profile)])))),
    show("Kernel"),
  ];
}

async function measure() {
  await panel.show(async ({ shown, executable, progress }) => {
    if (options.hasFeeds(executable)) return hint("To profile a module with feeds, post it with profile=true and read its job.");
    const request = options.describe(executable);
    const time = (repeat) => request.send({ profile: true, output: "summary", repeat }, { signal: progress.signal });
    progress.say("Warming up…");
    const first = await time(1);
    if (!first.profile.kernels.length) return hint("This run launched no kernels.");
    const runs = Math.min(MAX_RUNS, Math.max(MIN_RUNS, Math.floor(TIME_TO_MEASURE_MILLIS / first.timings.executeMillis[0]))) | 1;
    progress.say(`Timing ${runs} runs…`);
    const { profile, platform } = await time(runs);
    progress.say("Measuring the machine's peaks…");
    const peaks = await peaksOf(platform, progress.signal);
    return [madeUpNotice(request.madeUp), profileView(profile, runs, peaks, shown)];
  });
  markSelected();
}

defineTab("profile", { enter: () => panel.isCurrent ? markSelected() : measure() });
