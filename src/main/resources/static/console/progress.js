import { bar, button, html } from "./dom.js";

/** Work that takes a while: a line that says what it is doing and for how long, with a button that stops it. */
export class Progress {
  #controller = new AbortController();
  #label = html("span", { role: "status" });
  #clock = html("span", { class: "hint" });
  #start = performance.now();
  #timer = setInterval(() => (this.#clock.textContent = `${Math.floor((performance.now() - this.#start) / 1000)} s`), 1000);

  signal = this.#controller.signal;
  // Nothing is animated: on the same machine, that would take time from what is being measured.
  node = bar(this.#label, this.#clock, button("Stop", () => this.stop()));

  say(text) {
    this.#label.textContent = text;
  }

  /** The service ends an execution whose caller has hung up. */
  stop() {
    this.#controller.abort();
  }

  /** Gives what the work gives, or throws as soon as it is stopped. */
  async follow(work) {
    const stopped = new Promise((_, reject) => this.signal.addEventListener("abort", () => reject(this.signal.reason)));
    try {
      return await Promise.race([work(this), stopped]);
    } finally {
      clearInterval(this.#timer);
      this.node.remove();
    }
  }
}
