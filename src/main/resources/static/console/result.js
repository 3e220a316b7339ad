import { NPZ } from "./api.js";
import { bar, hint, link, save } from "./dom.js";
import { amount, bytes, counted, median, rounded } from "./format.js";
import { followJob, shortId } from "./jobs.js";
import * as options from "./options.js";
import { Panel, madeUpNotice } from "./panel.js";
import { selectTab } from "./tabs.js";
import { outcomeView } from "./values.js";

const panel = new Panel("result", "Paste HLO or StableHLO, drop any program's file on the page, or pick an example. Then run it.", run);

function facts(executable, { platform, timings: { executeMillis } }) {
  const time = `ran in ${rounded(median(executeMillis))} ms`;
  return [
    platform,
    executable.cached ? "cached" : `compiled in ${rounded(executable.compileMillis)} ms`,
    executeMillis.length > 1 ? `${time} (median of ${executeMillis.length})` : time,
    // A program with symbolic sizes has no figures of its own.
    ...executable.peakMemoryBytes
      ? [counted(executable.kernelCount, "kernel"), amount(executable.flops, "FLOP"), `${bytes(executable.peakMemoryBytes)} at peak`]
      : [],
  ].join(" · ");
}

export function run() {
  selectTab("result");
  return panel.show(async ({ shown, executable, progress }) => {
    const request = options.describe(executable);
    progress.say("Running…");
    const reply = await request.send(request.asked, { signal: progress.signal });
    if (options.hasFeeds(executable)) {
      followJob(reply.id, shown);
      return [madeUpNotice(request.madeUp), hint("It was started as job ", link(shortId(reply.id), () => followJob(reply.id, shown)), ".")];
    }
    const download = async () => save(`${executable.module}-results.npz`, await request.send({}, { accept: NPZ }));
    return [
      madeUpNotice(request.madeUp),
      bar(hint(facts(executable, reply)), link("Download as npz", download, { title: "Runs it again on the same values." })),
      request.asked.findNonFinite && !reply.findings.some(({ kind }) => kind === "nan" || kind === "infinity")
        && hint("No NaN or infinity reaches the result."),
      outcomeView(reply, shown),
    ];
  });
}
