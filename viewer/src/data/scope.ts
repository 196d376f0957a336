// What the capture holds, and the part of it that sums are taken over.
import { computed } from "@preact/signals";
import type { Span } from "../draw/viewport";
import { address, range, spanText, zoomNs } from "./address";
import type { Params } from "./api";
import { Query } from "./query";
import type { Info } from "./replies";
import { frameIndex, hasFrames, state } from "./session";

export const info = new Query<Info>("info", { restMs: 1000 });

const HEAP_SERIES = ["peak", "leaks", "temporary"];

export const seriesNames = computed(() =>
  (info.reply.value?.series ?? [])
    .filter((series) => series.count)
    .flatMap(({ name }) => (name === "allocs" ? [name, ...HEAP_SERIES] : name)),
);

/** The value of `of` that means the zones. They are not the default where they are only a JVM's collections. */
export const ofZones = computed(() => (info.reply.value?.default_series === "zones" ? null : "zones"));

export const showsZones = computed(() => (address.of.value ?? info.reply.value?.default_series) === "zones");

export function wholeCapture(): Span {
  return { start: 0, end: Math.max(1, state.value?.duration_ns ?? 0) };
}

export function timeParam(spanNs: Span): string {
  return `${Math.max(0, Math.floor(spanNs.start))}ns-${Math.ceil(spanNs.end)}ns`;
}

export const scopes = computed(() => {
  const frames = range.value && `Frames ${range.value.start}–${range.value.end}`;
  const all: [key: string, label: string | false | undefined, params: () => Params][] = [
    ["all", "All", () => ({})],
    ["frame", hasFrames.value && "This frame", () => ({ frames: frameIndex.value })],
    ["spikes", hasFrames.value && "Spikes", () => ({ slow: true })],
    ["zoom", zoomNs.value && "Zoomed time", () => ({ time: zoomNs.value && timeParam(zoomNs.value) })],
    ["range", frames, () => ({ frames: spanText(range.value) })],
  ];
  return all.flatMap(([key, label, params]) => (label ? { key, label, params } : []));
});

export const scope = computed(() => {
  const key = range.value ? "range" : address.scope.value;
  return scopes.value.find((each) => each.key === key) ?? scopes.value[0];
});

export const seriesParams = computed((): Params => ({
  of: address.of.value,
  thread: address.thread.value,
  "fold-system": Boolean(address.fold.value),
}));

export const scopeParams = computed((): Params => ({ ...scope.value?.params(), ...seriesParams.value }));
