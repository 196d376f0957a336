// The selection, which lives in the address after the #.
import { batch, computed, effect, type Signal, signal } from "@preact/signals";
import type { Span } from "../draw/viewport";
import { encode } from "./api";

const KEYS = [
  ...["tab", "frame", "range", "strip", "time", "cause", "stacks", "find", "name"],
  ...["scope", "thread", "of", "fold", "view", "columns", "kind", "sort", "reverse", "root"],
] as const;
type Key = (typeof KEYS)[number];

/** Browsers ignore a page that rewrites its address many times a second. */
const WRITE_DELAY_MS = 100;

export const address = Object.fromEntries(KEYS.map((key) => [key, signal()])) as Record<
  Key,
  Signal<string | undefined>
>;

/** Null or an empty text removes a key. */
export function select(changes: Partial<Record<Key, string | number | null>>): void {
  batch(() => {
    for (const [key, value] of Object.entries(changes)) address[key as Key].value = String(value ?? "") || undefined;
  });
}

export function spanText(span: Span | undefined): string | null {
  return span ? `${Math.round(span.start)}-${Math.round(span.end)}` : null;
}

function spanAt(key: Key, leastLength: number) {
  return computed((): Span | undefined => {
    const [, start, end] = /^(\d{1,16})-(\d{1,16})$/.exec(address[key].value ?? "")?.map(Number) ?? [];
    return start !== undefined && end !== undefined && end - start >= leastLength ? { start, end } : undefined;
  });
}

/** The selected frames and those that the strip is zoomed to, with both ends included. */
export const range = spanAt("range", 0);
export const stripRange = spanAt("strip", 0);
/** The stretch of time that the user zoomed or panned to. */
export const zoomNs = spanAt("time", 1);

/** Keeps the selection and the address alike. `onRead` is called after each address that the user gave. */
export function followAddress(onRead: () => void): void {
  const read = (url: string) => {
    const given = new URLSearchParams(new URL(url).hash.slice(1));
    select(Object.fromEntries(KEYS.map((key) => [key, given.get(key)])));
    onRead();
  };
  read(location.href);
  addEventListener("hashchange", (event) => read(event.newURL));
  effect(() => {
    const hash = encode(Object.fromEntries(KEYS.map((key) => [key, address[key].value])));
    const timer = setTimeout(() => history.replaceState(null, "", `#${hash}`), WRITE_DELAY_MS);
    return () => clearTimeout(timer);
  });
}
