import type { Query } from "../data/query";
import type { Box, Frame, Timeline, Track } from "../data/replies";
import { Canvas, holds, useSize } from "../draw/Canvas";
import { clamp, toPx } from "../draw/viewport";
import { joined, within } from "../timeline/boxes";
import { describe } from "../timeline/describe";
import type { BoxItem } from "../timeline/layout";
import { paintBox } from "../timeline/paint";
import { duration } from "../ui/format";

const ROWS = 2;
const ROW_PX = 17;
const STATES_PX = 4;

const typeOf = (track: Track) => (track.zones.length ? "zones" : "stacks");

/** The depth at which a picture first branches. What lies above it is the same in every frame. */
export function tellingDepth(picture: Timeline | undefined): number {
  const track = picture?.tracks[0];
  const rows = track?.[typeOf(track)] ?? [];
  return clamp(
    rows.findIndex((row) => row.some((box) => box[2] !== row[0]?.[2])),
    0,
    rows.length - ROWS,
  );
}

interface Props {
  title: string;
  frame: Frame;
  query: Query<Timeline>;
  /** The time that the full width stands for. */
  scaleNs: number;
  thread: string | undefined;
  firstDepth: number;
  onClick?: () => void;
}

/** One thread of one frame, small enough to set beside another. */
export function Miniature({ title, frame, query, scaleNs, thread, firstDepth, onClick }: Props) {
  const [ref, width] = useSize();
  const columns = Math.ceil((width * frame.duration_ns) / scaleNs);
  const reply = query.use(columns ? { frames: frame.index, width: columns, thread } : undefined);
  const track = reply?.tracks[0];
  const items: BoxItem[] = [];
  if (reply && track) {
    const view = { start: reply.start_ns, end: reply.start_ns + scaleNs, widthPx: width };
    const addRow = (type: BoxItem["type"], row: Box[], y: number, height: number) => {
      for (const box of joined(row, view).map((each) => within(each, reply.start_ns, reply.end_ns))) {
        const [x, right] = [toPx(view, box[0]), toPx(view, box[1])];
        items.push({ type, box, track, label: reply.labels[box[2]] ?? { name: "" }, x, width: right - x, y, height });
      }
    };
    const type = typeOf(track);
    track[type]
      .slice(firstDepth, firstDepth + ROWS)
      .forEach((row, depth) => addRow(type, row, depth * ROW_PX, ROW_PX - 1));
    addRow("states", track.states, ROWS * ROW_PX, STATES_PX);
  }
  return (
    <div ref={ref} class="miniature">
      <small class="line">
        {title} <span class="figure">{duration(frame.duration_ns)}</span>
      </small>
      <Canvas
        label={title}
        width={width}
        height={ROWS * ROW_PX + STATES_PX}
        paint={(pen) => {
          pen.fill({ x: 0, y: 0, width: columns, height: ROWS * ROW_PX - 1 }, pen.theme.color("sunken"), 1, 2);
          if (reply) for (const item of items) paintBox(pen, reply, item);
        }}
        itemAt={(point) => items.find((item) => holds(item, point))}
        describe={(item) => reply && describe(reply, item)}
        onClick={onClick}
      />
    </div>
  );
}
