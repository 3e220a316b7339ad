import { askForToken, token } from "./token.js";

/** A refusal by the service, with its problem document. */
export class Problem extends Error {
  constructor({ detail, code, line, column }) {
    super(detail);
    Object.assign(this, { code, line, column });
  }
}

/** A 64-bit integer that a double cannot hold stays text, and so stays exact. */
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value;

/** A path with those of the options that are set. */
export function withQuery(path, options) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value || value === 0));
  return query.size ? `${path}?${query}` : path;
}

/** Calls the service. The body is JSON text, a file or a form. With `accept`, the reply is a file. */
export async function call(method, path, { body, signal, accept } = {}) {
  const sent = token();
  const headers = {
    ...sent && { Authorization: `Bearer ${sent}` },
    ...accept && { Accept: accept },
    ...typeof body === "string" && { "Content-Type": "application/json" },
    ...body instanceof Blob && { "Content-Type": "application/octet-stream" },
  };
  const reply = await fetch(path, { method, headers, body, signal }).catch(() => {
    signal?.throwIfAborted();
    const files = body instanceof Object ? ", or a file has changed since it was chosen" : "";
    throw new Problem({ detail: `The service does not answer${files}.` });
  });
  if (reply.status === 401) {
    await askForToken(sent);
    return call(method, path, { body, signal, accept });
  }
  if (reply.ok && accept) return reply.blob();
  const text = await reply.text();
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  if (!reply.ok) throw new Problem(isJson ? JSON.parse(text) : { detail: `HTTP ${reply.status}` });
  return isJson ? JSON.parse(text, exactly) : text;
}

export const get = (path, options) => call("GET", path, options);

export const NPZ = "application/x-npz";
