// Requests to the daemon, with the reader's token.

import { setServerTime } from "../format.js";

const TOKEN_KEY = `fleetwatch token ${location.pathname}`;
const REQUEST_TIMEOUT = 20_000;

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** The API wants a token, or a better one. */
export class Refused extends Error {}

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

/** A good response. @param {string} path @param {Query} query @param {AbortSignal} signal */
export async function request(path, query, signal) {
  // Relative to the page, so that it works behind a path prefix.
  const url = new URL(`${location.origin}${location.pathname.replace(/\/?$/, "/")}api/v1/${path}`);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
  const token = storedToken();
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  const response = await fetch(url, { headers, signal, cache: "no-store" }).catch(() => {
    throw new Error(signal.aborted ? "it did not answer in time" : "it cannot be reached");
  });
  setServerTime(response.headers.get("date"));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const said = String(problem?.detail ?? `the answer was HTTP ${response.status}`);
  throw [401, 403].includes(response.status) ? new Refused(said) : new Error(said);
}

/** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
export async function getJson(path, query = {}) {
  return (await request(path, query, AbortSignal.timeout(REQUEST_TIMEOUT))).json();
}

/** Every page of a list. @template T @param {string} path @param {Query} [query] @returns {Promise<T[]>} */
export async function getAll(path, query = {}) {
  /** @type {Page<T>[]} */
  const pages = [];
  do pages.push(await getJson(path, { ...query, limit: 10_000, continue: pages.at(-1)?.continue }));
  while (pages.at(-1)?.continue);
  return pages.flatMap((page) => page.items);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** For a part of the page that may fail alone. @template T @param {Promise<T>} read @returns {Promise<Outcome<T>>} */
export function attempt(read) {
  return read.then(
    (value) => ({ value }),
    (error) => ({ error: messageOf(error) }),
  );
}
