import { byId } from "./dom.js";

/** A refusal by the service, with its problem document. */
export class Problem extends Error {
  constructor(document) {
    super(document.detail);
    this.line = document.line;
    this.column = document.column;
  }
}

/** A 64-bit integer that a double cannot hold stays text, and so stays exact. */
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value;

/** Calls the service. The body is JSON text or a file. */
export async function call(method, path, body) {
  const headers = body ? { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" } : {};
  const token = byId("token").value.trim();
  if (token) headers.Authorization = `Bearer ${token}`;
  const reply = await fetch(path, { method, headers, body }).catch(() => {
    throw new Problem({ detail: "The service does not answer." });
  });
  const text = await reply.text();
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  if (reply.status === 401) byId("token-field").hidden = false;
  if (!reply.ok) throw new Problem(isJson ? JSON.parse(text) : { detail: `HTTP ${reply.status}` });
  return isJson ? JSON.parse(text, exactly) : text;
}

export const get = (path) => call("GET", path);
