// Calls to the local server. Every call says who is reading, since a blind reader gets other answers.

/** `repeat` is 0 in ordinary review, and counts a reader's blind passes from 1. */
export const who = { reader: "", repeat: 0 };

const STALE = "This tab has lost bladderwall, so that was not done.";

/**
 * A call that failed, with a message for the reader. With `yes` it is a question, and that is its answer.
 * `offer` names the command that mends it.
 */
class Refusal extends Error {
  constructor(message, status = 0, { yes, offer } = {}) {
    super(message);
    Object.assign(this, { yes, offer });
    this.isStale = message === STALE;
    this.isConflict = status === 409;
  }
}

/** The start page's address, if this study was opened from there. */
export const startPage = /\/studies\/\d+\/$/.test(location.pathname) ? "../../" : null;

export const address = (path, query = {}) => `api/${path}?${new URLSearchParams({ ...who, ...query })}`;

async function call(path, query, options) {
  const response = await fetch(address(path, query), options).catch(() => null);
  if (!response || response.status === 403) throw new Refusal(STALE); // it has stopped, or has a new link
  if (response.ok) return response;
  const { detail, ...more } = await response.json().catch(() => ({}));
  const unexpected = `bladderwall could not do that (error ${response.status}). The window that it runs in may say why.`;
  throw new Refusal(typeof detail === "string" ? detail : unexpected, response.status, more);
}

export const getJson = async (path, query) => (await call(path, query)).json();

export const getBytes = async (path, query) => (await call(path, query)).arrayBuffer();

export async function post(path, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await call(path, {}, { method: "POST", headers, body: JSON.stringify(body), ...options })).json();
}
