import { byId, problemBox } from "./dom.js";

const REFRESH_MILLIS = 700;

const tabs = [...document.querySelectorAll("[role=tab]")];
const nameOf = (tab) => tab.getAttribute("aria-controls");
const views = {};
const trouble = problemBox();
let open = "result";
let isRefreshing = false;

/** `enter` is called when the tab is opened, and `refresh` again and again while it is open. */
export const defineTab = (name, view) => (views[name] = view);

export const openTab = () => open;

export function selectTab(name) {
  open = name;
  trouble.remove();
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", nameOf(tab) === name);
    tab.tabIndex = nameOf(tab) === name ? 0 : -1;
    byId(nameOf(tab)).hidden = nameOf(tab) !== name;
  }
  views[name]?.enter?.();
  refresh();
}

/** One at a time, and never a long poll: a browser has six connections, and a click must find one free. */
export async function refresh() {
  if (isRefreshing || document.hidden) return;
  const name = open;
  isRefreshing = true;
  try {
    await views[name]?.refresh?.();
    trouble.remove();
  } catch (problem) {
    trouble.textContent = problem.message;
    if (name === open) byId(name).append(trouble);
  } finally {
    isRefreshing = false;
  }
}

tabs.forEach((tab, i) => {
  tab.addEventListener("click", () => selectTab(nameOf(tab)));
  // The arrows only move the focus, because opening a tab may run the program.
  tab.addEventListener("keydown", ({ key }) =>
    tabs[{ ArrowLeft: (i || tabs.length) - 1, ArrowRight: (i + 1) % tabs.length, Home: 0, End: tabs.length - 1 }[key]]?.focus());
});
setInterval(refresh, REFRESH_MILLIS);
