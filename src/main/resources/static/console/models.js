import { call, get } from "./api.js";
import { bar, byId, fill, html, link } from "./dom.js";
import { bytes, percent, rounded, sum } from "./format.js";
import { LiveTable } from "./live-table.js";
import { defineTab, refresh } from "./tabs.js";

/** Rates and latencies are taken over this time. */
const WINDOW_MILLIS = 10_000;

const list = new LiveTable(byId("model-list"), ["Model", "Serving", "Requests/s", "Mean latency", "Requests", "Failed"], "No models yet.");

/** Earlier statistics, oldest first. */
let samples = [];
let details = null;

const path = (name) => `models/${encodeURIComponent(name)}`;

const countOf = (entry, outcome) => entry?.inference_stats[outcome] ?? { count: 0, ns: 0 };

function trafficCells(name) {
  const [before, now] = [samples[0], samples.at(-1)];
  const entries = now.entries.filter((entry) => entry.name === name);
  const growth = (field) => sum(entries, (entry) => {
    const earlier = before.entries.find((it) => it.name === name && it.version === entry.version);
    return Math.max(0, countOf(entry, "success")[field] - countOf(earlier, "success")[field]);
  });
  return [
    now === before ? "–" : rounded(growth("count") / ((now.time - before.time) / 1000)),
    growth("count") ? `${rounded(growth("ns") / growth("count") / 1e6)} ms` : "–",
    sum(entries, (entry) => countOf(entry, "success").count),
    sum(entries, (entry) => countOf(entry, "fail").count),
  ];
}

/** The share of requests that ran in batches of each size. */
function batchSizes(entry) {
  const served = (batch) => batch.batch_size * batch.compute_infer.count;
  const batches = entry?.batch_stats ?? [];
  return batches.map((batch) => `${percent(served(batch), sum(batches, served))} ${batch.batch_size > 1 ? `in batches of ${batch.batch_size}` : "alone"}`).join(", ");
}

class ModelDetails {
  #notes = html("div", { class: "hint" });

  constructor(name) {
    const node = html("div");
    this.name = name;
    this.versions = new LiveTable(node, ["Version", "State", "Weights", "Mean latency", "", ""], "It has no version that can be served.");
    const remove = () => confirm(`Delete ${name} with all its versions and weights?`) && call("DELETE", path(name)).then(refresh);
    fill(byId("model"), html("h2", { class: "caption" }, `Versions of ${name}`), node, this.#notes, bar(link("Delete the model…", remove)));
  }

  show({ serving, versions, rejected = [], callers }) {
    const entryOf = (version) => samples.at(-1).entries.find((it) => it.name === this.name && it.version === String(version));
    this.versions.update(versions.map((it) => [it.version, this.#row(it, it.version === serving, countOf(entryOf(it.version), "success"))]));
    const notes = [
      ...versions.flatMap(({ version, problem, runsAlone }) => [
        batchSizes(entryOf(version)) && `Requests to version ${version} ran ${batchSizes(entryOf(version))}`,
        runsAlone && `Version ${version} is not batched: ${runsAlone}`,
        problem && `Version ${version} has failed: ${problem}`,
      ]),
      ...rejected.map(({ version, problem }) => `Version ${version} was rejected: ${problem}`),
      callers.length && `Besides its owner, these may call it: ${callers.join(", ")}`,
    ].filter(Boolean);
    if (this.#notes.textContent !== notes.join("")) fill(this.#notes, notes.map((note) => html("p", {}, note)));
  }

  #row({ version, state, weightBytes }, serves, { count, ns }) {
    const serve = () => call("PATCH", path(this.name), { body: JSON.stringify({ serving: version }) }).then(refresh);
    const remove = () => confirm(`Delete version ${version} of ${this.name} with its weights?`)
      && call("DELETE", `${path(this.name)}/versions/${version}`).then(refresh);
    return [
      version,
      serves && state === "loaded" ? html("strong", {}, "serving") : state,
      bytes(weightBytes),
      count ? `${rounded(ns / count / 1e6)} ms` : "–",
      link("Serve this", serve, { disabled: serves }),
      link("Delete…", remove, { disabled: serves }),
    ];
  }
}

export function followModel(name) {
  details = new ModelDetails(name);
  refresh();
}

async function showModels() {
  const followed = details;
  const [models, { model_stats: entries }] = await Promise.all([get("models"), get("v2/models/stats")]);
  const time = performance.now();
  samples = [...samples.filter((sample) => time - sample.time < WINDOW_MILLIS), { time, entries }];
  list.update(models.map(({ name, serving }) =>
    [name, [link(name, () => followModel(name), { title: name }), serving === null ? "none" : `version ${serving}`, ...trafficCells(name)]]));
  list.mark(details?.name);
  // One that was chosen since may be too new for this list.
  if (!followed || followed !== details) return;
  const model = models.find(({ name }) => name === followed.name);
  if (model) return followed.show(model);
  details = null;
  fill(byId("model"));
}

defineTab("models", { enter: () => list.tidy(), refresh: showModels });
