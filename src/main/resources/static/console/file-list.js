import { fill, html, link } from "./dom.js";
import { bytes } from "./format.js";

/** Files that were chosen, each shown with a way to take it out. A file replaces one of the same name. */
export class ChosenFiles {
  #byName = new Map();

  constructor(node, onChange) {
    Object.assign(this, { node, onChange });
  }

  get files() {
    return [...this.#byName.values()];
  }

  add(files) {
    files.forEach((file) => this.#byName.set(file.name, file));
    this.#show();
  }

  remove(files = this.files) {
    files.forEach((file) => this.#byName.delete(file.name));
    this.#show();
  }

  #show() {
    this.node.hidden = !this.#byName.size;
    fill(this.node, this.files.map((file) => html("span", { class: "chip" }, `${file.name}, ${bytes(file.size)} `,
      link("remove", () => this.remove([file]), { "aria-label": `Remove ${file.name}` }))));
    this.onChange();
  }
}

/** Whether a file holds several arrays by name, or lists the shards that do. */
export const isArchive = (file) => /\.(npz|safetensors|index\.json)$/i.test(file.name);

export const stem = (file) => file.name.replace(/\.[^.]*$/, "");
