// The event stream, read with fetch because EventSource cannot send a token.

import { request } from "./api.js";

/** The server sends a comment every 5 s. */
const IDLE_TIMEOUT = 15_000;

/**
 * Follows the stream until it ends, is idle for too long or is aborted.
 * @param {AbortController} control
 * @param {() => void} onOpen
 * @param {(event: FleetEvent) => void} onEvent
 */
export async function readStream(control, onOpen, onEvent) {
  let watchdog = setTimeout(() => control.abort(), IDLE_TIMEOUT);
  try {
    const response = await request("events/stream", {}, control.signal);
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let isFirst = true; ; isFirst = false) {
      const chunk = await reader?.read();
      if (!chunk || chunk.done) return;
      if (isFirst) onOpen();
      clearTimeout(watchdog);
      watchdog = setTimeout(() => control.abort(), IDLE_TIMEOUT);
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data:")) onEvent(JSON.parse(line.slice(5)));
    }
  } catch {
    // If the problem lasts, the next refresh reports it.
  } finally {
    clearTimeout(watchdog);
    control.abort();
  }
}
