import { get } from "./api.js";
import { byId, choice, hint, html, svg } from "./dom.js";
import { showLines } from "./editor.js";
import { dimensions } from "./program.js";

/** Past this, a layout takes long and shows little. */
const MOST_NODES = 600;
const CHARACTER_WIDTH = 6.7;
const MOST_CHARACTERS = 30;

const shortened = (text) => text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS - 1)}…` : text;

function layOut(computation, kernels) {
  const layout = new dagre.graphlib.Graph({ compound: true })
    .setGraph({ nodesep: 14, ranksep: 16, marginx: 8, marginy: 8 })
    .setDefaultEdgeLabel(() => ({}));
  // An instruction that several kernels compute again is drawn in the last of them.
  const kernelOfLine = new Map(kernels.flatMap((kernel, number) => kernel.lines.map((line) => [line, number])));
  for (const node of computation.nodes) {
    const characters = Math.max(shortened(node.opcode).length, shortened(node.shape).length);
    layout.setNode(`n${node.id}`, { node, width: characters * CHARACTER_WIDTH + 14, height: 32 });
    node.operands.forEach((operand) => layout.setEdge(`n${operand}`, `n${node.id}`));
    const number = kernelOfLine.get(node.line);
    if (number !== undefined && node.sides.includes("device")) {
      layout.setNode(`k${number}`, { label: `${kernels[number].kind} ${number}` });
      layout.setParent(`n${node.id}`, `k${number}`);
    }
  }
  dagre.layout(layout);
  return layout;
}

const box = ({ x, y, width, height }) => svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 5 });

const kernelView = (at) =>
  svg("g", { class: "kernel" }, box(at), svg("text", { x: at.x - at.width / 2 + 6, y: at.y - at.height / 2 + 12 }, at.label));

const nodeView = (at) =>
  svg("g", { class: ["node", ...at.node.sides].join(" "), onclick: () => showLines([at.node.line]) },
    svg("title", {}, `${at.node.name} = ${at.node.shape} ${at.node.opcode}`),
    box(at),
    svg("text", { x: at.x, y: at.y - 2 }, shortened(at.node.opcode)),
    svg("text", { x: at.x, y: at.y + 11, class: "shape" }, shortened(at.node.shape)));

function drawing(computation, kernels) {
  if (computation.nodes.length > MOST_NODES) {
    return hint(`This computation has ${computation.nodes.length} instructions. Up to ${MOST_NODES} are drawn.`);
  }
  const layout = layOut(computation, kernels);
  const places = layout.nodes().map((id) => layout.node(id));
  const { width, height } = layout.graph();
  return svg("svg", { width, height, role: "img", "aria-label": `Graph of ${computation.name}` },
    svg("marker", { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0 0L6 3L0 6z", fill: "#8793a3" })),
    places.filter((at) => !at.node).map(kernelView),
    layout.edges().map((edge) => svg("polyline", {
      class: "edge",
      "marker-end": "url(#arrow)",
      points: layout.edge(edge).points.map(({ x, y }) => `${x},${y}`).join(" "),
    })),
    places.filter((at) => at.node).map(nodeView));
}

export async function showGraph(executable, stage = "optimized") {
  const graph = await get(`executables/${executable.id}/graph?stage=${stage}&dimensions=${encodeURIComponent(dimensions())}`);
  const canvas = html("div", { class: "canvas" });
  const draw = (number) => canvas.replaceChildren(drawing(graph.computations[number], graph.kernels));
  const keys = [["kernel", "one kernel"], ["device", "device"], ["host", "host"], ["both", "both"]];
  byId("graph").replaceChildren(
    html("div", { class: "bar" },
      choice("Stage", [["original", "as written"], ["optimized", "optimized"]], stage, (next) => showGraph(executable, next)),
      choice("Computation", graph.computations.map((it, number) => [number, shortened(it.name)]), graph.entry, draw),
      stage === "optimized" ? keys.map(([style, text]) => html("span", { class: `key ${style}` }, text)) : null),
    canvas);
  draw(graph.entry);
}
