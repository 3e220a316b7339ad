import { get } from "./api.js";
import { byId, html } from "./dom.js";
import { bytes, sum } from "./format.js";
import { LiveTable } from "./live-table.js";
import { defineTab } from "./tabs.js";

const memories = new LiveTable(byId("memory"), ["Memory", "In use", "Cached constants", "Limit"], "No devices.");
const list = new LiveTable(byId("device-list"), ["Device", "Memory", "Streams", "Bulkhead", "Copies in / out"], "No devices.");

/** A GPU has its own memory. All other devices draw on the host's, under one limit. */
const memoryOf = ({ id, platform }) => platform === "cuda" ? id : "Host";

function memoryRow(name, devices) {
  const used = sum(devices, ({ memory }) => memory.usedBytes);
  const limit = devices[0].memory.limitBytes;
  return [
    devices.length > 1 ? `${name}, for ${devices.length} devices` : name,
    [html("meter", { value: used, max: limit }), ` ${bytes(used)}`],
    bytes(sum(devices, ({ memory }) => memory.constantBytes)),
    bytes(limit),
  ];
}

const deviceRow = ({ id, failure, memory, streams, transfers }) => [
  failure ? html("span", { class: "bad", title: failure }, `${id} has failed: ${failure}`) : id,
  bytes(memory.usedBytes),
  `${streams.borrowed} busy, ${streams.idle} idle${streams.dropped ? `, ${streams.dropped} dropped` : ""}`,
  `${transfers.active} of ${transfers.limit}${transfers.rejected ? `, ${transfers.rejected} refused` : ""}`,
  `${transfers.toDevice} / ${transfers.toHost}`,
];

defineTab("devices", {
  async refresh() {
    const devices = await get("devices");
    memories.update([...Map.groupBy(devices, memoryOf)].map(([name, members]) => [name, memoryRow(name, members)]));
    list.update(devices.map((device) => [device.id, deviceRow(device)]));
  },
});
