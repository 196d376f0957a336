// Converts between what is shown and CSS pixels. Times count nanoseconds from the start of the capture, which a
// double holds exactly for 104 days.

/** A stretch of time or of frames. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Viewport extends Span {
  readonly widthPx: number;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

export function lengthOf(span: Span): number {
  return span.end - span.start;
}

export function toPx(view: Viewport, at: number): number {
  return ((at - view.start) / lengthOf(view)) * view.widthPx;
}

export function fromPx(view: Viewport, px: number): number {
  return view.start + (px / view.widthPx) * lengthOf(view);
}

export function padded(span: Span, share: number): Span {
  const margin = Math.max(1, Math.round(lengthOf(span) * share));
  return { start: Math.max(0, span.start - margin), end: span.end + margin };
}

export interface Motion {
  /** Above 1 it shows more. */
  zoom?: number;
  /** The place that stays put, and how far to pan, as shares of the width. */
  anchor?: number;
  pan?: number;
}

/** The span after a motion, kept between 0 and `limit`. */
export function moved(
  span: Span,
  { zoom = 1, anchor = 0.5, pan = 0 }: Motion,
  leastLength: number,
  limit: number,
): Span {
  const length = Math.min(Math.max(lengthOf(span) * zoom, leastLength), limit);
  const start = clamp(span.start + (lengthOf(span) - length) * anchor + length * pan, 0, limit - length);
  return { start, end: start + length };
}

/** Round distances from `origin` that are in view, at least `spacingPx` apart, and the step between them. */
export function ticksOf(view: Viewport, origin: number, spacingPx: number): { step: number; offsets: number[] } {
  const least = Math.max(1, (lengthOf(view) * spacingPx) / view.widthPx);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil((view.start - origin) / step);
  const length = Math.floor((view.end - origin) / step) - first + 1;
  return { step, offsets: Array.from({ length }, (_, i) => (first + i) * step) };
}
