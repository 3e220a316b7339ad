import { get, withQuery } from "./api.js";
import { bar, button, choice, fill, html, link } from "./dom.js";
import { Drawing } from "./drawing.js";
import { counted, shortened } from "./format.js";
import { compileOptions, dimensions } from "./options.js";
import { Panel, lineLink, reveal } from "./panel.js";
import { onKernelSelected, selectKernel, selectedKernel } from "./selection.js";
import { defineTab, selectTab } from "./tabs.js";

const VIEWS = [["kernels", "Kernels"], ["optimized", "Instructions, optimized"], ["original", "Instructions, as written"]];

const panel = new Panel("graph", "Draws the program's kernels and instructions.", draw, () => [compileOptions(), dimensions()]);
let view = null;

const kernelItem = (kernel, id) => ({
  id,
  kernel,
  title: kernel.name,
  subtitle: [kernel.main.layer.split("/").slice(-2).join("/") || kernel.main.name, kernel.main.shape].join(" "),
  style: /^(dot|convolution)$/.test(kernel.main.opcode) ? "kernel product" : "kernel",
  inputs: kernel.inputs,
  line: kernel.main.line,
  words: [kernel.name, ...Object.values(kernel.main)].join(" ").toLowerCase(),
});

const instructionItem = (node) => ({
  id: node.id,
  node,
  title: node.name,
  subtitle: `${node.opcode} ${node.shape}`,
  style: node.sides.join(" "),
  inputs: node.operands,
  line: node.line,
  words: `${node.name} ${node.opcode} ${node.shape}`.toLowerCase(),
});

/** The graph of one compiled program. */
class GraphView {
  #drawing = new Drawing((id) => this.#pick(id));
  #choices = html("span", { class: "bar" });
  #details = html("div", { class: "details", role: "status" });
  #matches = html("span", { class: "hint", role: "status" });
  #search = html("input", {
    "type": "search",
    "placeholder": "Find a name, layer or shape",
    "aria-label": "Find in the graph. Enter goes to the next.",
    "oninput": () => this.#find(0),
    "onkeydown": (event) => event.key === "Enter" && this.#find(1),
  });
  #items = [];

  constructor(shown, load, optimized) {
    Object.assign(this, { shown, load, graphs: { optimized }, kernels: optimized.kernels });
    this.nodes = [
      bar(this.#choices, this.#search, this.#matches,
        html("span", { class: "zoom" },
          button("−", () => this.#drawing.zoom(0.8), { "aria-label": "Zoom out" }),
          button("+", () => this.#drawing.zoom(1.25), { "aria-label": "Zoom in" }),
          button("Fit", () => this.#drawing.fit()))),
      this.#drawing.node,
      this.#details,
    ];
    onKernelSelected("graph", shown, this.kernels, () => panel.node.hidden || this.followSelection());
  }

  followSelection() {
    const id = this.kernels.findIndex(({ name }) => name === selectedKernel());
    if (id < 0) return;
    if (this.kind !== "kernels") this.showKernels();
    this.#select(id);
  }

  showKernels() {
    this.#show("kernels", this.kernels.map(kernelItem), 0, counted(this.kernels.length, "kernel"));
  }

  /** With a kernel, only its instructions and what they read. */
  async showInstructions(stage, number, kernel) {
    const { computations, entry } = (this.graphs[stage] ??= await this.load(stage));
    const { nodes, root } = computations[number ?? entry];
    const own = new Set(kernel?.nodes);
    const read = new Set(nodes.filter(({ id }) => own.has(id)).flatMap(({ operands }) => operands));
    const items = nodes.filter(({ id }) => !kernel || own.has(id) || read.has(id)).map(instructionItem);
    if (kernel) items.forEach((item) => (item.style = own.has(item.id) ? "kernel" : ""));
    const summary = kernel ? `Inside ${kernel.name}` : counted(nodes.length, "instruction");
    this.#show(stage, items, kernel ? items.at(-1).id : root, summary, computations.length > 1
      && choice("In", computations.map(({ name }, i) => [i, shortened(name, 24)]), number ?? entry, (next) => this.showInstructions(stage, next)));
  }

  #show(kind, items, centre, summary, extraChoice) {
    const focused = [...this.#choices.querySelectorAll("select")].indexOf(document.activeElement);
    const views = VIEWS.filter(([name]) => name !== "kernels" || this.kernels.length);
    this.kind = kind;
    this.#items = items;
    this.#matches.textContent = "";
    fill(this.#choices, choice("Show", views, kind, (next) => next === "kernels" ? this.showKernels() : this.showInstructions(next)), extraChoice);
    this.#choices.querySelectorAll("select")[focused]?.focus();
    this.#drawing.show(items, centre);
    const keys = { kernels: [["kernel product", "with a product"], ["kernel", "other"]], optimized: [["device", "on the device"], ["host", "on the host"], ["host device", "on both"]] };
    fill(this.#details, bar(summary, !summary.startsWith("Inside") && keys[kind]?.map(([style, text]) => html("span", { class: `key ${style}` }, text)), this.#drawing.note));
  }

  #pick(id) {
    const item = this.#select(id);
    reveal(this.shown, item.line, item.kernel?.lines);
    if (item.kernel) selectKernel(item.kernel.name);
  }

  #select(id) {
    const item = this.#items.find((it) => it.id === id);
    this.#drawing.select(id);
    fill(this.#details, bar(item.kernel ? this.#kernelDetails(item.kernel) : this.#instructionDetails(item.node), this.#drawing.note));
    return item;
  }

  #kernelDetails(kernel) {
    const { name, opcode, shape, line, layer, source } = kernel.main;
    const home = this.graphs.optimized.computations.findIndex(({ nodes }) => nodes.some(({ id }) => id === kernel.nodes[0]));
    return [
      html("strong", {}, kernel.name), html("code", {}, `${name} = ${shape} ${opcode}`),
      [layer, source].filter(Boolean).map((text) => html("span", {}, text)),
      lineLink(this.shown, line, kernel.lines),
      home >= 0 && link("Its instructions", () => this.showInstructions("optimized", home, kernel)),
      link("Its time", () => selectTab("profile")),
    ];
  }

  #instructionDetails({ id, name, opcode, shape, line, calls }) {
    const { computations } = this.graphs[this.kind];
    const owners = this.kernels.filter((kernel) => this.kind === "optimized" ? kernel.nodes.includes(id) : kernel.main.line === line && line > 0);
    return [
      html("code", {}, `${name} = ${shortened(shape, 80)} ${opcode}`),
      lineLink(this.shown, line),
      calls.map((number) => link(`Open ${computations[number].name}`, () => this.showInstructions(this.kind, number))),
      owners.slice(0, 4).map((kernel) => link(kernel.name, () => selectKernel(kernel.name))),
    ];
  }

  #find(step) {
    const wanted = this.#search.value.trim().toLowerCase();
    const found = wanted ? this.#items.filter(({ words }) => words.includes(wanted)) : [];
    const exact = found.findIndex(({ title }) => title.toLowerCase() === wanted);
    const at = step ? (found.findIndex(({ id }) => id === this.#drawing.selected) + 1) % found.length : Math.max(0, exact);
    this.#matches.textContent = found.length ? `${at + 1} of ${found.length}` : wanted && "None";
    if (found.length) this.#pick(found[at].id);
  }
}

async function draw() {
  view = null;
  await panel.show(async ({ shown, executable, progress }) => {
    const sizes = dimensions();
    const load = (stage) => get(withQuery(`executables/${executable.id}/graph`, { stage, dimensions: sizes }), { signal: progress.signal });
    progress.say("Drawing…");
    view = new GraphView(shown, load, await load("optimized"));
    await (view.kernels.length ? view.showKernels() : view.showInstructions("optimized"));
    return view.nodes;
  });
  if (panel.isCurrent) view?.followSelection();
}

defineTab("graph", { enter: () => panel.isCurrent ? view?.followSelection() : draw() });
