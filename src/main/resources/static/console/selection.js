// The kernel that the graph, the profile and the text all point at.

import * as editor from "./editor.js";
import * as program from "./program.js";

const listeners = new Map();
let selected = null;

export const selectedKernel = () => selected;

export function selectKernel(name) {
  selected = name;
  listeners.forEach(({ shown, listener }) => program.isCurrent(shown) && listener(name));
}

/** A view says which kernels it shows, in place of those that it showed before. */
export const onKernelSelected = (view, shown, kernels, listener) => listeners.set(view, { shown, kernels, listener });

editor.onCursor((line) => {
  const kernels = [...listeners.values()].find(({ shown }) => program.isCurrent(shown))?.kernels ?? [];
  const kernel = kernels.find(({ main }) => main.line === line) ?? kernels.find(({ lines }) => lines.includes(line));
  if (kernel) selectKernel(kernel.name);
});
program.onChange(() => (selected = null));
