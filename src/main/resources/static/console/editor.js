import { byId, html } from "./dom.js";

CodeMirror.defineSimpleMode("hlo", {
  start: [
    { regex: /\/\/.*|\/\*.*?\*\//, token: "comment" },
    { regex: /"(?:[^\\"]|\\.)*"/, token: "string" },
    { regex: /(?:HloModule|ENTRY|ROOT)\b/, token: "keyword" },
    { regex: /(?:pred|token|b?[sufc]\d\w*)\[[^\]]*\](?:\{[\d,]*\})?/, token: "type" },
    { regex: /[a-z][a-z0-9-]*(?=\()/, token: "def" },
    { regex: /%?[A-Za-z_][\w.-]*/, token: null },
    { regex: /-?\d[\d.e+-]*/, token: "number" },
  ],
});

const editor = CodeMirror(byId("editor"), {
  mode: "hlo",
  lineNumbers: true,
  dragDrop: false,
  screenReaderLabel: "The program's text",
  // Tab moves the focus, as it does everywhere else.
  extraKeys: { "Tab": false, "Shift-Tab": false },
});
let undoMarks = [];
let hasError = false;

function clearMarks() {
  hasError = false;
  undoMarks.forEach((undo) => undo());
  undoMarks = [];
}

function mark(line, style) {
  const handle = editor.addLineClass(line - 1, "background", style);
  undoMarks.push(() => editor.removeLineClass(handle, "background", style));
}

editor.on("change", clearMarks);

export const text = () => editor.getValue();

export const setText = (value) => editor.setValue(value);

export const onEdit = (listener) => editor.on("change", (_, { origin }) => origin === "setValue" || listener());

/** Tells the line, from 1, that the user has moved to. */
export const onCursor = (listener) => editor.on("cursorActivity", () => listener(editor.getCursor().line + 1));

/** Scrolls to a line, counted from 1, and highlights it. Related lines get a fainter mark. */
export function showLine(line, related = []) {
  const exists = (number) => number > 0 && number <= editor.lineCount();
  editor.operation(() => {
    clearMarks();
    related.filter((number) => exists(number) && number !== line).forEach((number) => mark(number, "line-related"));
    if (!exists(line)) return;
    mark(line, "line-marked");
    editor.scrollTo(0, editor.heightAtLine(line - 1, "local") - editor.getScrollInfo().clientHeight / 2);
  });
}

export const clearError = () => hasError && clearMarks();

export function showError(line, column, message) {
  clearMarks();
  hasError = true;
  const at = { line: Math.min(line, editor.lineCount()) - 1, ch: Math.max(0, column - 1) };
  mark(at.line + 1, "line-error");
  const widget = editor.addLineWidget(at.line, html("div", { class: "line-message" }, message), { noHScroll: true });
  undoMarks.push(() => widget.clear());
  editor.setCursor(at);
  editor.scrollIntoView(at, 80);
}
