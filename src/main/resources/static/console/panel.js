import { byId, fill, hint, html, link, problemBox } from "./dom.js";
import * as editor from "./editor.js";
import * as options from "./options.js";
import * as program from "./program.js";
import { Progress } from "./progress.js";

/** A tab that shows something of one program, and says of which. */
export class Panel {
  #shown = null;
  #progress = null;
  #hasFailed = false;
  #shownKey = "";
  #outdated = html("p", { class: "notice", hidden: true });

  /** `again` brings the panel up to date, and `settings` gives whatever it depends on besides the program. */
  constructor(id, emptyText, again, settings = options.settings) {
    Object.assign(this, { node: byId(id), emptyText, again, key: () => JSON.stringify(settings()) });
    fill(this.#outdated, "The program or its options have changed since. ", link("Update", again));
    this.#clear();
    program.onChange((event) => event === "opened" ? this.#clear() : this.#review());
    options.onChange(() => this.#review());
  }

  /** Whether it shows, or is about to show, the program in the editor. */
  get isCurrent() {
    return Boolean(this.#shown) && !this.#hasFailed && program.isCurrent(this.#shown) && this.#shownKey === this.key();
  }

  /** Compiles the editor's program, and shows what `work` makes of it. That replaces any work that is under way. */
  async show(work) {
    this.#clear();
    editor.clearError();
    options.clearArgumentProblem();
    const shown = (this.#shown = program.current());
    const progress = (this.#progress = new Progress());
    const body = html("div", { class: "body" }, progress.node);
    this.#shownKey = this.key();
    fill(this.node, html("h2", { class: "caption" }, shown.name), this.#outdated, body);
    this.#review();
    try {
      const view = await progress.follow(async () => {
        progress.say("Compiling…");
        const executable = await program.compile(shown, options.compileOptions(), progress.signal);
        return work({ shown, executable, progress });
      });
      fill(body, view);
    } catch (problem) {
      if (this.#progress !== progress) return;
      this.#hasFailed = true;
      fill(body, progress.signal.aborted ? hint("Stopped.") : this.#explain(problem, shown));
    }
  }

  #explain(problem, shown) {
    if (program.isCurrent(shown) && problem.isOfArguments) {
      options.showArgumentProblem(problem, this.again);
      return hint("It did not run: see the message under Arguments.");
    }
    if (program.isCurrent(shown) && problem.line) editor.showError(problem.line, problem.column, problem.message);
    return problemBox(problem.message);
  }

  #review() {
    if (this.#hasFailed) {
      editor.clearError();
      this.#clear();
    }
    this.#outdated.hidden = this.isCurrent;
    this.node.classList.toggle("outdated", Boolean(this.#shown) && !this.isCurrent);
  }

  #clear() {
    this.#progress?.stop();
    this.#shown = this.#progress = null;
    this.#hasFailed = false;
    this.node.classList.remove("outdated");
    fill(this.node, hint(this.emptyText, " ", link("Go", this.again)));
  }
}

/** Marks a line, for as long as the editor holds the text that it is a line of. */
export function reveal(shown, line, related) {
  if (program.isCurrent(shown)) editor.showLine(line, related);
}

export const lineLink = (shown, line, related) => line > 0 && link(`line ${line}`, () => reveal(shown, line, related));

export const madeUpNotice = (madeUp) =>
  madeUp.length > 0 && html("p", { class: "notice" }, `Random values stand in for the ${madeUp.join(" and the ")}.`);
