// What a platform reaches at best, measured with two programs that do nothing else.

import { call, withQuery } from "./api.js";

const RUNS = 25;

const product = (n) => `HloModule peak_arithmetic
ENTRY main {
  a = f32[${n},${n}] parameter(0)
  b = f32[${n},${n}] parameter(1)
  ROOT product = f32[${n},${n}] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}`;

/** The array is larger than the caches. */
const rowSums = (rows) => `HloModule peak_bandwidth
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}
ENTRY main {
  x = f32[${rows},4096] parameter(0)
  zero = f32[] constant(0)
  ROOT sums = f32[${rows}] reduce(x, zero), dimensions={1}, to_apply=add
}`;

const measured = new Map();

async function bestRate(hlo, work, platform, signal) {
  const options = { platform, random: true, repeat: RUNS, output: "summary" };
  const { timings } = await call("POST", withQuery("executions", options), { body: JSON.stringify({ hlo }), signal });
  return work / (Math.min(...timings.executeMillis) / 1000);
}

/** Null if the service has no room to measure them. */
export async function peaksOf(platform, signal) {
  const [n, rows] = platform === "cuda" ? [4096, 32768] : [1024, 8192];
  try {
    measured.set(platform, measured.get(platform) ?? {
      flopsPerSecond: await bestRate(product(n), 2 * n ** 3, platform, signal),
      bytesPerSecond: await bestRate(rowSums(rows), rows * 4096 * 4, platform, signal),
    });
  } catch (problem) {
    if (problem.code !== "too-large" && problem.code !== "busy") throw problem;
  }
  return measured.get(platform) ?? null;
}
