import { fill, hint, table, tableRow } from "./dom.js";

/**
 * A table that is refreshed while it is being used, so nothing moves under the pointer. New rows come at the end, one that has gone
 * keeps its place until `tidy`, and only cells that have changed are replaced.
 */
export class LiveTable {
  #rows = new Map();

  constructor(node, headings, emptyText) {
    Object.assign(this, { headings, table: table(headings, []), empty: hint(emptyText) });
    this.table.className = "live";
    this.table.hidden = this.empty.hidden = true;
    fill(node, this.table, this.empty);
  }

  /** Takes pairs of a key and its cells. */
  update(entries) {
    const fresh = new Map(entries.map(([key, cells]) => [key, tableRow(this.headings, cells)]));
    this.#rows.forEach((row, key) => (row.inert = row.classList.toggle("gone", !fresh.has(key))));
    for (const [key, row] of fresh) {
      if (!this.#rows.has(key)) this.#rows.set(key, this.table.tBodies[0].appendChild(row));
      const cells = [...row.cells];
      [...this.#rows.get(key).cells].forEach((cell, i) => cell.isEqualNode(cells[i]) || cell.replaceWith(cells[i]));
    }
    this.table.hidden = !this.#rows.size;
    this.empty.hidden = !this.table.hidden;
  }

  mark(selected) {
    this.#rows.forEach((row, key) => row.classList.toggle("selected", key === selected));
  }

  tidy() {
    this.#rows.forEach((row, key) => row.inert && this.#rows.delete(key) && row.remove());
  }
}
