import { useState } from "preact/hooks";
import { range, select, spanText, stripRange } from "../data/address";
import { Query } from "../data/query";
import type { Column, Percentiles, Strip as Reply } from "../data/replies";
import { budgetNs, frameCount, frameIndex, hold, move, state } from "../data/session";
import { Canvas, type Point, useSize } from "../draw/Canvas";
import type { Pen } from "../draw/pen";
import { clamp, fromPx, lengthOf, type Motion, moved, type Span, ticksOf, toPx, type Viewport } from "../draw/viewport";
import { IconButton, Kind } from "../ui/controls";
import { counted, duration, instant, number } from "../ui/format";
import { Tip } from "../ui/Tooltip";

const HEIGHT_PX = 96;
const TOP_PX = 8;
const BASE_PX = HEIGHT_PX - 18;
const AXIS_PX = 104;
const WIDEST_BAR_PX = 24;
const SNAP_PX = 4;
const LEAST_FRAMES = 20;
const PALE = 0.4;

const strip = new Query<Reply>("strip", {
  askAgainInMs: ({ columns }) => columns.some((column) => column[3] === "pending") && 500,
});
const percentiles = new Query<Percentiles & { count: number }>("frames", { restMs: 1000 });

/** Where the columns of a reply are. The viewport counts frames. */
class Bars {
  readonly view: Viewport;
  readonly pitchPx: number;

  constructor(
    readonly reply: Reply,
    widthPx: number,
  ) {
    this.pitchPx = Math.min(widthPx / reply.columns.length, WIDEST_BAR_PX);
    this.view = { start: reply.first ?? 0, end: (reply.last ?? 0) + 1, widthPx: this.pitchPx * reply.columns.length };
  }

  frameAt(x: number): number {
    return clamp(Math.floor(fromPx(this.view, x)), this.view.start, this.view.end - 1);
  }

  /** A spike one pixel wide is hard to hit, so the worst one nearby wins. */
  columnAt({ x }: Point): Column | undefined {
    const at = (offsetPx: number) => Math.max(0, Math.floor((x + offsetPx) / this.pitchPx));
    const near = this.pitchPx < 2 * SNAP_PX ? this.reply.columns.slice(at(-SNAP_PX), at(SNAP_PX) + 1) : [];
    return near.filter((column) => column[3]).sort((a, b) => b[1] - a[1])[0] ?? this.reply.columns[at(0)];
  }

  rectOf(frames: Span) {
    const [left, right] = [toPx(this.view, frames.start), Math.min(toPx(this.view, frames.end + 1), this.view.widthPx)];
    const width = Math.max(right - left, 3);
    return { x: (left + right - width) / 2, y: 0, width, height: BASE_PX };
  }
}

function paintBars(pen: Pen, { reply, view, pitchPx }: Bars, budget: number | undefined): void {
  const { color } = pen.theme;
  const lineNs = budget ?? reply.threshold_ns;
  const worstNs = Math.max(...reply.columns.map((column) => column[1]));
  // On a square-root scale one long stall leaves the other frames readable.
  const yOf = (ns: number) => BASE_PX - Math.sqrt(ns / Math.max(worstNs, lineNs * 1.2, 1)) * (BASE_PX - TOP_PX);
  const gapPx = pitchPx >= 3 ? 1 : 0;
  const bar = (i: number, ns: number, width: number) => ({
    x: i * pitchPx,
    y: yOf(ns),
    width,
    height: BASE_PX - yOf(ns),
  });
  reply.columns.forEach(
    ([, ns, , kind, hasDetail], i) =>
      kind ?? pen.fill(bar(i, ns, pitchPx - gapPx), color("bar"), hasDetail === false ? PALE : 1),
  );
  reply.columns.forEach(([, ns, , kind], i) => kind && pen.fill(bar(i, ns, Math.max(pitchPx - gapPx, 2)), color(kind)));

  const axisX = pen.width - AXIS_PX;
  if (lineNs) {
    pen.dashes({ x: 0, y: yOf(lineNs), width: axisX, height: 1 }, color("muted"));
    pen.text(`${duration(lineNs)} ${budget ? "budget" : "spike"}`, axisX + 8, yOf(lineNs), { color: "muted" });
  }
  if (yOf(lineNs) - yOf(worstNs) > 12) pen.text(duration(worstNs), axisX + 8, yOf(worstNs), { color: "muted" });
  for (const index of ticksOf(view, 0, 110).offsets.filter((index) => index < view.end))
    pen.text(number(index), toPx(view, index + 0.5), BASE_PX + 12, {
      color: "muted",
      align: toPx(view, index) < 20 ? "left" : "center",
    });
}

/** In fractions of frames, so that a touchpad's small steps add up. */
let exactSpan: Span | undefined;

function moveStrip(motion: Motion): void {
  const count = frameCount.value;
  const textOf = (span: Span) => spanText({ start: span.start, end: span.end - 1 });
  const { start, end } = stripRange.value ?? { start: 0, end: count - 1 };
  const shown = { start, end: end + 1 };
  exactSpan = moved(exactSpan && textOf(exactSpan) === textOf(shown) ? exactSpan : shown, motion, LEAST_FRAMES, count);
  select({ strip: lengthOf(exactSpan) < count ? textOf(exactSpan) : null });
}

function describe([index, durationNs, startNs, kind, hasDetail]: Column) {
  const facts = {
    Took: duration(durationNs),
    At: instant(startNs, 1e6),
    Spike: kind && <Kind kind={kind} />,
    Detail: hasDetail === false && !kind && "left out",
  };
  return <Tip title={`Frame ${index}`} facts={facts} />;
}

function Summary({ kinds }: { kinds: string[] }) {
  const figures = percentiles.use({ frames: spanText(range.value), limit: 1 });
  const { origin, spikes = 0, count = 0 } = state.value ?? {};
  return (
    <div class="summary">
      {range.value ? (
        <span class="chip">
          Frames {range.value.start}–{range.value.end}
          <IconButton icon="close" label="Clear the range" onClick={() => select({ range: null })} />
        </span>
      ) : (
        <span>
          <b>{counted(spikes, "spike")}</b> in {counted(count, "frame")}
        </span>
      )}
      {(["p50", "p95", "p99", "max"] as const).map((name) => {
        const ns = figures?.[`${name}_ns`];
        return (
          ns != null && (
            <span key={name}>
              {name} <b>{duration(ns)}</b>
            </span>
          )
        );
      })}
      {stripRange.value && (
        <button class="link" onClick={() => select({ strip: null })}>
          Show all frames
        </button>
      )}
      {origin && (
        <span class="origin muted" title={origin}>
          from {origin}
        </span>
      )}
      <span class="spacer" />
      {kinds.map((kind) => (
        <Kind key={kind} kind={kind} />
      ))}
    </div>
  );
}

export function Strip() {
  const [ref, width] = useSize();
  const [dragged, setDragged] = useState<Span>();
  const barsPx = Math.max(width - AXIS_PX, 1);
  const reply = strip.use(width ? { width: barsPx, frames: spanText(stripRange.value) } : undefined);
  const bars = reply?.columns.length ? new Bars(reply, barsPx) : undefined;
  const [current, budget] = [frameIndex.value, budgetNs.value];
  const selected = dragged ?? range.value;

  const paint = (pen: Pen, hovered: Column | undefined) => {
    if (!bars) return;
    const accent = pen.theme.color("accent");
    if (hovered) pen.fill(bars.rectOf({ start: hovered[0], end: hovered[0] }), pen.theme.color("text"), 0.12);
    if (selected && selected.start < bars.view.end) {
      pen.fill(bars.rectOf(selected), accent, 0.16);
      pen.fill({ ...bars.rectOf(selected), y: BASE_PX + 1, height: 3 }, accent, 0.45);
    }

    // While following, the current frame may be newer than the strip.
    const index = stripRange.peek() ? (current ?? -1) : Math.min(current ?? -1, bars.view.end - 1);
    if (index >= bars.view.start && index < bars.view.end) {
      const rect = bars.rectOf({ start: index, end: index });
      pen.fill({ ...rect, x: rect.x - 3, width: rect.width + 5 }, accent, 0.2, 2);
      pen.fill({ x: rect.x - 3, y: BASE_PX + 1, width: rect.width + 5, height: 3 }, accent, 1, 1);
    }
    paintBars(pen, bars, budget);
  };

  return (
    <section class="strip" aria-label="Frames">
      <Summary kinds={[...new Set(reply?.columns.flatMap((column) => column[3] ?? []))].sort()} />
      <div ref={ref}>
        <Canvas
          label="Frame times"
          width={width}
          height={HEIGHT_PX}
          paint={paint}
          itemAt={(point) => bars?.columnAt(point)}
          describe={describe}
          onClick={(column) => column && move({ go: column[0] })}
          onDoubleClick={() => select({ strip: null })}
          onDrag={({ from, to, isDone }) => {
            const frames = bars && {
              start: bars.frameAt(Math.min(from.x, to.x)),
              end: bars.frameAt(Math.max(from.x, to.x)),
            };
            hold();
            setDragged(isDone ? undefined : frames);
            if (isDone) select({ range: spanText(frames), time: null, cause: null });
          }}
          onWheel={(motion) => moveStrip({ ...motion, anchor: ((motion.anchor ?? 0) * width) / barsPx })}
        />
      </div>
    </section>
  );
}
