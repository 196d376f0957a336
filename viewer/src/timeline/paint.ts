import type { Frame, Timeline } from "../data/replies";
import type { Pen } from "../draw/pen";
import { ticksOf, toPx } from "../draw/viewport";
import { duration, instant, number, percent } from "../ui/format";
import { within } from "./boxes";
import { type BoxItem, type Item, type Layout, RULER_PX } from "./layout";

const FADED = 0.35;

export interface Scene {
  layout: Layout;
  scrollY: number;
  /** The frame that times are counted from, if it is in view. */
  frame: Frame | undefined;
  budgetNs: number | undefined;
  /** Set while something is searched for or pointed out; all else fades. */
  standsOut: ((item: BoxItem) => boolean) | undefined;
  chosenName: string | undefined;
  /** A moment of a cause that has no box to point out. */
  pinNs: number | undefined;
}

export const GAP_NAMES: Partial<Record<string, string>> = {
  lost: "Events were lost",
  samples: "Samples were missed",
  damaged: "The file is damaged",
  paused: "Recording was paused",
  stopped: "The program was stopped",
  left_out: "Detail was left out",
  stalled: "Stalled for the recorder",
};

/** How much of the frame that holds its middle a box takes. */
export function shareOfFrame({ frames }: Timeline, { box }: BoxItem): string | undefined {
  const middleNs = (box[0] + box[1]) / 2;
  const frame = frames.find(([, start, end]) => start <= middleNs && middleNs < end);
  return frame && percent(within(box, frame[1], frame[2])[4] / (frame[2] - frame[1]));
}

export function paintBox(pen: Pen, reply: Timeline, item: BoxItem): void {
  const {
    label,
    box: [, , , count, totalNs, unfinished],
  } = item;
  const { color, fillOf } = pen.theme;
  const details = () => [duration(totalNs), shareOfFrame(reply, item) ?? "", unfinished ? "unfinished" : ""];
  if (item.type === "states") {
    const isIdle = label.name === "blocked";
    pen.fill(
      isIdle ? { ...item, y: item.y + item.height / 2 - 1, height: 2 } : item,
      color(label.name),
      isIdle ? 0.6 : 1,
    );
  } else if (item.type === "locks") {
    pen.box(item, color("lock-fill"), `lock ${label.name}`, () => [
      duration(totalNs),
      label.category ? `held by ${label.category}` : "",
    ]);
  } else {
    const isPale = item.type === "stacks" && item.track.zones.length > 0;
    const others = count > 1 && item.type === "zones" ? [`and ${number(count - 1)} more`] : [];
    pen.box(
      item,
      fillOf(label, isPale),
      label.name,
      () => (isPale ? [] : [...others, ...details()]),
      isPale || label.system ? "detail" : "text",
    );
  }
}

function paintItem(pen: Pen, { layout, standsOut, chosenName }: Scene, item: Item): void {
  const { color } = pen.theme;
  const middleY = item.y + item.height / 2;
  if ("box" in item) {
    pen.context.globalAlpha = !standsOut || item.type === "states" || standsOut(item) ? 1 : FADED;
    paintBox(pen, layout.reply, item);
    pen.context.globalAlpha = 1;
    if (item.label.name === chosenName && item.width > 3) pen.outline(item, color("accent"));
  } else if (item.type === "message") {
    pen.dot(item.x + 3, middleY, 3, color(item.message.kind));
    pen.text(item.message.text, item.x + 11, middleY, { color: "detail", maxWidth: Math.max(0, item.width - 14) });
  } else if (item.type === "gap") {
    pen.hatch(item, color(["paused", "stopped", "left_out"].includes(item.gap.kind) ? "muted" : "error"));
    const x = Math.max(item.x, 0) + 6;
    const maxWidth = Math.min(item.x + item.width, pen.width) - 6 - x;
    if (maxWidth > 48) pen.text(GAP_NAMES[item.gap.kind] ?? item.gap.kind, x, item.y + 12, { maxWidth });
  } else if (item.type === "value") {
    pen.fill({ ...item, y: item.levelY, height: item.y + item.height - item.levelY }, color("accent"), 0.12);
    pen.fill({ ...item, y: item.levelY, height: 1.5 }, color("accent"));
    if (item.width > 12) pen.dot(item.x, item.levelY + 0.5, 2.5, color("accent"));
    const text = number(item.value);
    if (item.width > 12 + 7 * text.length)
      pen.text(text, Math.max(item.x, 0) + 6, item.levelY + (item.levelY > middleY ? -8 : 11));
  }
}

function paintRuler(pen: Pen, { layout, frame }: Scene, ticks: ReturnType<typeof ticksOf>): void {
  const { color } = pen.theme;
  pen.fill({ x: 0, y: 0, width: pen.width, height: RULER_PX }, color("panel"));
  pen.fill({ x: 0, y: RULER_PX - 1, width: pen.width, height: 1 }, color("line"));
  for (const offset of ticks.offsets) {
    const x = toPx(layout.view, (frame?.start_ns ?? 0) + offset);
    pen.fill({ x, y: 5, width: 1, height: 11 }, color("bar"));
    if (x < pen.width - 50) pen.text(instant(offset, ticks.step), x + 5, 11, { color: "muted" });
  }
  for (const item of layout.frameItems()) {
    const [index, startNs, endNs] = item.frame;
    const isCurrent = index === frame?.index;
    pen.box(
      item,
      color(isCurrent ? "accent-fill" : "sunken"),
      item.width > 90 ? `Frame ${index}` : String(index),
      () => [duration(endNs - startNs)],
    );
  }
}

export function paintTimeline(pen: Pen, scene: Scene, hovered: Item | undefined): void {
  const { layout, scrollY, frame, budgetNs, pinNs } = scene;
  const { color } = pen.theme;
  const column = (timeNs: number) => ({ x: toPx(layout.view, timeNs), y: 0, width: 1, height: pen.height });
  const ticks = ticksOf(layout.view, frame?.start_ns ?? 0, 100);
  const isVisible = (item: Item) =>
    item.x < pen.width && item.x + item.width >= 0 && item.y < scrollY + pen.height && item.y + item.height > scrollY;
  for (const offset of ticks.offsets) pen.fill(column((frame?.start_ns ?? 0) + offset), color("line"), 0.45);
  if (layout.reply.frames.length < pen.width / 30)
    for (const edgeNs of new Set(layout.reply.frames.flatMap((each) => each.slice(1))))
      pen.fill(column(edgeNs), color("bar"));

  pen.context.translate(0, -scrollY);
  for (const { y, height } of layout.lanes)
    pen.fill({ x: 0, y: y + height - 1, width: pen.width, height: 1 }, color("line"));
  for (const item of layout.items) if (isVisible(item)) paintItem(pen, scene, item);
  if (hovered && "box" in hovered) pen.outline(hovered, color("text"));
  pen.context.translate(0, scrollY);

  if (frame && budgetNs && budgetNs < frame.duration_ns) {
    const line = column(frame.start_ns + budgetNs);
    pen.dashes(line, color("error"));
    pen.text("budget", line.x + 5, pen.height - 12, { color: "error" });
  }
  if (pinNs !== undefined) pen.fill(column(pinNs), color("accent"), 0.7);
  paintRuler(pen, scene, ticks);
}
