// Which stretch of time the timeline shows.
import { computed } from "@preact/signals";
import { address, range, select, spanText, zoomNs } from "../data/address";
import { type Params, request } from "../data/api";
import { Query } from "../data/query";
import type { Frame, Timeline } from "../data/replies";
import { timeParam, wholeCapture } from "../data/scope";
import { hold, move, state } from "../data/session";
import { type Motion, moved, padded, type Span } from "../draw/viewport";

const LEAST_SPAN_NS = 100;
const FRAME_MARGIN = 0.03;

export const timeline = new Query<Timeline>("timeline", { askAgainInMs: (reply) => reply.pending && 30 });

function spanOf(frame: Frame): Span {
  return { start: frame.start_ns, end: frame.start_ns + frame.duration_ns };
}

export const stretchParams = computed((): Params => {
  const frame = state.value?.frame;
  if (range.value && !zoomNs.value) return { frames: spanText(range.value) };
  return { time: timeParam(zoomNs.value ?? (frame ? padded(spanOf(frame), FRAME_MARGIN) : wholeCapture())) };
});

/** A zoom or pan moves the old picture at once. Another frame waits for its data, so that nothing flickers. */
export const shownNs = computed((): Span | undefined => {
  const reply = timeline.reply.value;
  return zoomNs.value ?? (reply && { start: reply.start_ns, end: reply.end_ns });
});

/** The frame that the picture is of, which lags behind the current one until its data comes. */
export const shownFrame = computed((): Frame | undefined => {
  const [shown, current] = [shownNs.value, state.value?.frame];
  if (!shown || !current || range.value) return undefined;
  if (current.start_ns < shown.end && spanOf(current).end > shown.start && zoomNs.value) return current;
  const middleNs = (shown.start + shown.end) / 2;
  const held = timeline.reply.value?.frames.filter(([, start, end]) => start <= middleNs && middleNs < end) ?? [];
  const [index, start_ns = 0, endNs = 0] = held.find(([each]) => each === current.index) ?? held[0] ?? [];
  return index === undefined || zoomNs.value
    ? undefined
    : { index, start_ns, duration_ns: endNs - start_ns, spike: false };
});

export function moveTimeline(motion: Motion): void {
  const shown = shownNs.value;
  if (!shown) return;
  if (!zoomNs.value) hold(shownFrame.value?.index);
  select({ time: spanText(moved(shown, motion, LEAST_SPAN_NS, Math.max(wholeCapture().end, shown.end))) });
}

export function zoomTo(spanNs: Span): void {
  hold(shownFrame.value?.index);
  select({ time: spanText(padded(spanNs, FRAME_MARGIN)) });
}

/** Whether the search saw all that the stretch holds. */
export function isSearched({ omitted }: Timeline): boolean {
  return omitted.every((part) => part === "notes");
}

/** Goes to the longest match of the search, or gives the reason why not. */
export async function goToLongestMatch(): Promise<string | undefined> {
  const params = { time: timeParam(wholeCapture()), find: address.find.value, thread: address.thread.value };
  const reply = await request<Timeline>("timeline", params);
  const { found } = reply;
  if (!isSearched(reply) || reply.pending) return "The capture is too large to search at once. A table can search it.";
  if (!found?.count) return "Nowhere in the capture";
  if (state.value?.frame) move({ at: `${found.start_ns}ns` });
  else zoomTo({ start: found.start_ns, end: found.end_ns });
}
