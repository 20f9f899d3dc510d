// Requests to the daemon, with the reader's token.

import { setServerTime } from "../format.js";

const TOKEN_KEY = `fleetwatch token ${location.pathname}`;
const REQUEST_TIMEOUT = 20_000;

/** The API answered 401 or 403. */
export class AuthError extends Error {}

export const hasToken = () => storedToken() !== null;

function storedToken() {
  try {
    return sessionStorage.getItem(TOKEN_KEY);
  } catch {
    // Storage is blocked, which matters only under --auth.
    return null;
  }
}

/** @param {string | null} token */
export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
}

/**
 * Returns a successful response, or throws. A parameter that the path does not name goes into the query, unless empty.
 * @template {keyof Api} P @param {P} path @param {Params<P>} params @param {AbortSignal} signal
 */
export async function request(path, params, signal) {
  const query = new Map(Object.entries(params));
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
    const value = query.get(name);
    query.delete(name);
    return encodeURIComponent(String(value));
  });
  // Relative to the page, so that it works behind a path prefix.
  const url = new URL(`${location.origin}${location.pathname.replace(/\/?$/, "/")}api/v1/${filled}`);
  for (const [name, values] of query)
    for (const value of [values].flat()) if (value || value === false) url.searchParams.append(name, String(value));
  const token = storedToken();
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  const response = await fetch(url, { headers, signal, cache: "no-store" }).catch(() => {
    throw new Error(signal.aborted ? "it did not answer in time" : "it cannot be reached");
  });
  setServerTime(response.headers.get("date"));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const detail = String(problem?.detail ?? `the answer was HTTP ${response.status}`);
  // The daemon's advice for a 401 is about headers, which the reader of a page does not write.
  if (response.status === 401) throw new AuthError("it is wrong or has expired. Paste a current one.");
  throw response.status === 403 ? new AuthError(detail) : new Error(detail);
}

/** @template {keyof Api} P @param {P} path @param {Params<P>} params @returns {Promise<Reply<P>>} */
export async function getJson(path, params) {
  return (await request(path, params, AbortSignal.timeout(REQUEST_TIMEOUT))).json();
}

/**
 * The items of every page of a list, and what any of those pages lacked.
 * @template {ListPath} P @param {P} path @param {Params<P>} params
 */
export async function getWholeList(path, params) {
  const pages = [];
  /** @type {string | null | undefined} */
  let next;
  do {
    const page = /** @type {Reply<ListPath>} */ (await getJson(path, { ...params, limit: 10_000, continue: next }));
    pages.push(page);
    next = page.continue;
  } while (next);
  /** @type {Coverage} */
  const coverage = {
    complete: pages.every((page) => page.complete),
    missingShards: [...new Set(pages.flatMap((page) => page.missingShards))],
    unknownSpokes: [...new Set(pages.flatMap((page) => page.unknownSpokes))],
    warnings: [...new Set(pages.flatMap((page) => page.warnings ?? []))],
  };
  return { items: pages.flatMap((page) => /** @type {Item<P>[]} */ (page.items)), coverage };
}

/** @template {ListPath} P @param {P} path @param {Params<P>} params */
export const getAll = async (path, params) => (await getWholeList(path, params)).items;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** For a part of the page that may fail alone. @template T @param {Promise<T>} read @returns {Promise<Outcome<T>>} */
export function attempt(read) {
  return read.then(
    (value) => ({ value }),
    (error) => ({ error: messageOf(error) }),
  );
}
