// Draws items of the form { id, title, subtitle, style, inputs }.

import { html, svg } from "./dom.js";
import { shortened } from "./format.js";

/** Past this, a layout takes long, and one item's neighbourhood is drawn. */
const MAX_ITEMS = 250;
const NEIGHBOURS = 60;

/** Each rank that an edge spans costs the layout as much as a node. */
const MAX_SPANNED_RANKS = 1500;

const CHARACTER_WIDTH = 6.7;
const MAX_CHARACTERS = 40;

/** The items nearest to one, through edges in either direction. */
function neighbourhood(items, centre) {
  const adjacent = new Map(items.map(({ id }) => [id, []]));
  for (const { id, inputs } of items) {
    for (const input of inputs.filter((it) => adjacent.has(it))) {
      adjacent.get(id).push(input);
      adjacent.get(input).push(id);
    }
  }
  const reached = new Set([centre]);
  for (const id of reached) {
    // A shared constant would otherwise fill the view with its users.
    adjacent.get(id).slice(0, id === centre ? NEIGHBOURS : 6).forEach((next) => reached.size < NEIGHBOURS && reached.add(next));
  }
  return items.filter(({ id }) => reached.has(id));
}

/** The edges among items, which come after their inputs, and which of them the layout can afford to route. */
function edgesOf(items) {
  const depths = new Map();
  const edges = [];
  for (const { id, inputs } of items) {
    const drawn = [...new Set(inputs)].filter((input) => depths.has(input));
    depths.set(id, 1 + Math.max(0, ...drawn.map((input) => depths.get(input))));
    edges.push(...drawn.map((from) => ({ from, to: id })));
  }
  // The layout puts an item just above its first user.
  const uses = Map.groupBy(edges, ({ from }) => from);
  for (const { id } of items.toReversed().filter((item) => uses.has(item.id))) {
    depths.set(id, Math.min(...uses.get(id).map(({ to }) => depths.get(to))) - 1);
  }
  edges.forEach((edge) => (edge.span = depths.get(edge.to) - depths.get(edge.from)));
  let spanned = 0;
  return edges.sort((a, b) => a.span - b.span).map((edge) => ({ ...edge, isRouted: (spanned += 2 * edge.span - 2) <= MAX_SPANNED_RANKS }));
}

function layOut(items, edges) {
  const layout = new dagre.graphlib.Graph().setGraph({ nodesep: 16, ranksep: 20, edgesep: 12, marginx: 12, marginy: 12 });
  for (const { id, title, subtitle } of items) {
    const characters = Math.min(MAX_CHARACTERS, Math.max(title.length, subtitle.length));
    layout.setNode(id, { width: characters * CHARACTER_WIDTH + 16, height: 36 });
  }
  edges.filter((edge) => edge.isRouted).forEach(({ from, to }) => layout.setEdge(from, to, {}));
  dagre.layout(layout);
  return layout;
}

function edgeView(layout, { from, to, isRouted }) {
  const points = isRouted ? layout.edge(from, to).points : [layout.node(from), layout.node(to)];
  return svg("polyline", { "class": isRouted ? "edge" : "edge far", "marker-end": "url(#arrow)", "points": points.map(({ x, y }) => `${x},${y}`).join(" ") });
}

export class Drawing {
  #items = [];
  #views = new Map();
  #picture = null;
  #scale = 1;

  note = html("span", { class: "hint" });
  node = html("div", { class: "canvas", tabindex: 0, role: "group", "aria-label": "The graph. Up and down select; plus and minus zoom." });

  constructor(onPick) {
    this.onPick = onPick;
    this.node.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.sign(event.deltaY) / 8));
    });
    this.node.addEventListener("pointermove", ({ pointerType, buttons, movementX, movementY }) =>
      pointerType === "mouse" && buttons === 1 && this.node.scrollBy(-movementX, -movementY));
    this.node.addEventListener("keydown", (event) => this.#onKey(event));
  }

  show(items, centre) {
    this.#items = items;
    this.selected = undefined;
    this.#scale = 1;
    this.#draw(centre);
    // It may not be on the page yet.
    requestAnimationFrame(() => this.selected === undefined && this.#views.has(centre) && this.#centre(this.#views.get(centre)));
  }

  /** Marks an item and scrolls to it, drawing its neighbourhood if not everything is drawn. */
  select(id) {
    if (id !== this.selected && this.#views.size < this.#items.length) this.#draw(id);
    this.#views.get(this.selected)?.classList.remove("selected");
    this.selected = id;
    this.#views.get(id).classList.add("selected");
    this.#centre(this.#views.get(id));
  }

  zoom(factor) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.node;
    const before = this.#scale;
    this.#scale = Math.min(3, Math.max(0.01, before * factor));
    this.#resize();
    const moved = (start, size) => (start + size / 2) * (this.#scale / before) - size / 2;
    this.node.scrollTo(moved(scrollLeft, clientWidth), moved(scrollTop, clientHeight));
  }

  fit() {
    const { width, height } = this.#picture.viewBox.baseVal;
    this.zoom(Math.min(1, (this.node.clientWidth - 4) / width, (this.node.clientHeight - 4) / height) / this.#scale);
  }

  #draw(centre) {
    const all = this.#items;
    const items = all.length > MAX_ITEMS ? neighbourhood(all, centre) : all;
    const edges = edgesOf(items);
    const layout = layOut(items, edges);
    const { width, height } = items.length ? layout.graph() : { width: 1, height: 1 };
    this.#views = new Map(items.map((item) => [item.id, this.#itemView(item, layout.node(item.id))]));
    this.#picture = svg("svg", { viewBox: `0 0 ${width} ${height}` },
      svg("marker", { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" },
        svg("path", { d: "M0 0L6 3L0 6z", fill: "#8793a3" })),
      edges.map((edge) => edgeView(layout, edge)),
      [...this.#views.values()]);
    this.note.textContent = items.length < all.length ? `The nearest ${items.length} of ${all.length}. Pick one to move there.` : "";
    this.node.replaceChildren(this.#picture);
    this.#resize();
  }

  #itemView({ id, title, subtitle, style }, { x, y, width, height }) {
    return svg("g", { class: `node ${style}`, onclick: () => this.onPick(id) },
      svg("title", {}, `${title}\n${subtitle}`),
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 5 }),
      svg("text", { x, y: y - 3 }, shortened(title, MAX_CHARACTERS)),
      svg("text", { x, y: y + 11, class: "shape" }, shortened(subtitle, MAX_CHARACTERS)));
  }

  #resize() {
    const { width, height } = this.#picture.viewBox.baseVal;
    this.#picture.setAttribute("width", width * this.#scale);
    this.#picture.setAttribute("height", height * this.#scale);
  }

  #centre(view) {
    const [box, frame] = [view, this.node].map((it) => it.getBoundingClientRect());
    this.node.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y + box.height / 2 - frame.y - frame.height / 2);
  }

  #onKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
    if (event.ctrlKey || event.metaKey || !(step || factor)) return;
    event.preventDefault();
    const next = step && this.#items[this.#items.findIndex(({ id }) => id === this.selected) + step];
    if (next) this.onPick(next.id);
    if (factor) this.zoom(factor);
  }
}
