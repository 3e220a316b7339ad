import { get, withQuery } from "./api.js";
import { bar, hint, html } from "./dom.js";
import { counted, significant } from "./format.js";
import { leaves } from "./values.js";

const PAGE = 4000;
const MAX_POINTS = 4000;
const COLOURS = ["#0b62c4", "#c2570c", "#2c8746", "#7444b8", "#b3261e", "#0a7d85", "#8a6d00", "#5b6777"];

const shownValue = (value) => value === null ? "–" : significant(value);

/** Plots the mean of each leaf that a job's first replica sends. It only peeks, so other readers miss nothing. */
export class OutfeedPlot {
  #points = [];
  #stride = 1;
  #seen = 0;
  #next;
  #isDone = false;
  #plot = null;
  #status = hint("Waiting for outfeed…");
  #logarithmic = html("input", { type: "checkbox", onchange: () => this.#draw(true) });
  #canvas = html("div", { class: "plot" });

  node = html("div", { id: "outfeed" }, bar(this.#status, html("label", {}, this.#logarithmic, " Logarithmic")), this.#canvas);

  constructor(jobId) {
    this.jobId = jobId;
  }

  async refresh() {
    if (!this.#isDone) await this.#read();
    this.#draw(false);
  }

  async #read() {
    let page;
    try {
      page = await get(withQuery(`jobs/${this.jobId}/outfeed`, { peek: true, output: "summary", limit: PAGE, from: this.#next }));
    } catch (problem) {
      if (problem.code !== "gone") throw problem;
      // Its reader has taken those values. The next page starts at the oldest that is left.
      this.#next = undefined;
      return this.#read();
    }
    page.values.filter(({ replica }) => replica === 0).forEach((entry) => this.#add(entry));
    this.#next = page.next;
    this.#isDone = page.done;
  }

  #add({ step, value }) {
    const means = leaves(value).slice(0, COLOURS.length).map(({ mean }) => Number(mean ?? NaN));
    this.latest = { step, means };
    if (this.#seen++ % this.#stride === 0) this.#points.push(this.latest);
    if (this.#points.length > MAX_POINTS) {
      this.#points = this.#points.filter((_, i) => i % 2 === 0);
      this.#stride *= 2;
    }
  }

  #draw(anew) {
    if (!this.latest) {
      if (this.#isDone) this.#status.textContent = "No outfeed is held. It sent none, or its reader has taken it.";
      return;
    }
    const missed = this.latest.step + 1 - this.#seen;
    this.#status.textContent = `${counted(this.#seen, "value")} from replica 0, the last ${this.latest.means.map(significant).join(", ")}.`
      + (missed ? ` Its reader took ${missed} before they were seen here.` : "");
    const size = { width: this.#canvas.clientWidth, height: 240 };
    const isLog = this.#logarithmic.checked;
    const leafCount = this.#points[0].means.length;
    if (anew || !this.#plot) {
      this.#plot?.destroy();
      this.#plot = new uPlot({
        ...size,
        scales: { x: { time: false }, y: { distr: isLog ? 3 : 1 } },
        axes: [{}, { size: 72, values: (_, ticks) => ticks.map((tick) => tick === null ? "" : significant(tick)) }],
        series: [{ label: "number" }, ...COLOURS.slice(0, leafCount).map((stroke, leaf) =>
          ({ label: `mean of leaf ${leaf}`, stroke, width: 2, value: (_, value) => shownValue(value) }))],
      }, [], this.#canvas);
    } else if (this.drawn === this.#seen && this.#plot.width === size.width) {
      return;
    }
    const plottable = (value) => Number.isFinite(value) && (!isLog || value > 0) ? value : null;
    this.drawn = this.#seen;
    this.#plot.setSize(size);
    this.#plot.setData([
      this.#points.map(({ step }) => step),
      ...Array.from({ length: leafCount }, (_, leaf) => this.#points.map(({ means }) => plottable(means[leaf]))),
    ]);
  }
}
