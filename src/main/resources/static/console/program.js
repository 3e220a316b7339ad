// The program in the editor. A value of `current()` never changes, so a view can tell which one it shows.

import { call, withQuery } from "./api.js";
import { byId } from "./dom.js";
import * as editor from "./editor.js";

const STORAGE_KEY = "millrace.program";

const listeners = [];

/** What was opened last: its name and text, and its file if that is binary. The text is then a note about it. */
let opened = { name: "Untitled", text: "" };
let program;
let isStored = true;

function update(event) {
  const text = editor.text();
  const isEdited = text !== opened.text;
  const name = isEdited ? `${/^\s*(?:HloModule |module @)([\w.-]+)/m.exec(text)?.[1] ?? opened.name} (edited)` : opened.name;
  program = { opened, text, name, file: isEdited ? undefined : opened.file };
  byId("program-name").textContent = name;
  try {
    sessionStorage.removeItem(STORAGE_KEY);
    if (!program.file) sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ name: name.replace(/( \(edited\))+$/, "$1"), text }));
    isStored = true;
  } catch {
    isStored = !isEdited;
  }
  listeners.forEach((listener) => listener(event));
}

export const current = () => program;

export const isCurrent = (other) => other.opened === program.opened && other.text === program.text;

/** The listener hears "opened" or "edited". */
export const onChange = (listener) => listeners.push(listener);

export function open({ name, text, file }) {
  editor.setText(text);
  opened = { name, text: editor.text(), file };
  update("opened");
}

/** Brings back what this browser tab held before a reload, and says whether there was anything. */
export function restore() {
  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  open(stored ?? opened);
  return Boolean(stored?.text);
}

/** That costs nothing when the program has not changed. */
export const compile = ({ text, file }, options, signal) =>
  call("POST", withQuery("executables", options), { body: file ?? JSON.stringify({ hlo: text }), signal });

/** A file as `open` takes it. */
export async function read(file, signal) {
  const start = new Uint8Array(await file.slice(0, 1024).arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[start[0]];
  if (encoding || !start.some((byte) => byte < 9)) {
    return { name: file.name, text: new TextDecoder(encoding).decode(await file.arrayBuffer()) };
  }
  const { parameterNames, parameters, result } = await compile({ file }, {}, signal);
  const lines = [`${file.name} is a binary program. It takes`, ...parameters.map((shape, i) => `  ${parameterNames[i]}: ${shape}`), `and gives ${result}.`];
  return { name: file.name, file, text: lines.map((line) => `// ${line.replace(/\s/g, " ")}\n`).join("") };
}

editor.onEdit(() => update("edited"));
window.addEventListener("beforeunload", (event) => isStored || event.preventDefault());
