export const rounded = (value) => String(Number(Number(value).toPrecision(3)));

/** Short, and never 0 for a value that is not. */
export function significant(value) {
  const size = Math.abs(value);
  return size && (size < 1e-3 || size >= 1e7) ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

function scaled(value, step, prefixes) {
  const power = Math.min(prefixes.length - 1, Math.max(0, Math.floor(Math.log(value) / Math.log(step))));
  const inUnit = value / step ** power;
  return `${inUnit >= 1000 ? Math.round(inUnit) : rounded(inUnit)} ${prefixes[power]}`;
}

export const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

export const amount = (value, unit) => scaled(value, 1000, ["", "k", "M", "G", "T"]) + unit;

export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const shortened = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;

export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

export const median = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];
