import type { Query } from "../data/query";
import type { Box, Frame, Timeline, Track } from "../data/replies";
import { Canvas, holds, useSize } from "../draw/Canvas";
import { toPx } from "../draw/viewport";
import { describe } from "../timeline/describe";
import type { BoxItem } from "../timeline/layout";
import { paintBox } from "../timeline/paint";
import { duration } from "../ui/format";

const ROWS = 2;
const ROW_PX = 17;

/** The outermost zones, or else the stacks from where they first branch. */
function tellingRows({ zones, stacks }: Track): [BoxItem["type"], Box[][]] {
  if (zones.length) return ["zones", zones.slice(0, ROWS)];
  const branch = stacks.findIndex((row) => row.some((box) => box[2] !== row[0]?.[2]));
  const first = branch < 0 ? Math.min(1, stacks.length - 1) : branch;
  return ["stacks", stacks.slice(first, first + ROWS)];
}

interface Props {
  title: string;
  frame: Frame;
  query: Query<Timeline>;
  /** The time that the full width stands for. */
  scaleNs: number;
  thread: string | undefined;
  onClick?: () => void;
}

/** One thread of one frame, small enough to set beside another. */
export function Miniature({ title, frame, query, scaleNs, thread, onClick }: Props) {
  const [ref, width] = useSize();
  const columns = Math.ceil((width * frame.duration_ns) / scaleNs);
  const reply = query.use(columns ? { frames: frame.index, width: columns, thread } : undefined);
  const track = reply?.tracks[0];
  const items: BoxItem[] = [];
  if (reply && track) {
    const view = { start: reply.start_ns, end: reply.start_ns + scaleNs, widthPx: width };
    const [type, rows] = tellingRows(track);
    rows.forEach((row, depth) => {
      for (const box of row) {
        const [x, right] = [toPx(view, Math.max(box[0], reply.start_ns)), toPx(view, Math.min(box[1], reply.end_ns))];
        items.push({
          type,
          box,
          track,
          label: reply.labels[box[2]] ?? { name: "" },
          x,
          width: right - x,
          y: depth * ROW_PX,
          height: ROW_PX - 1,
        });
      }
    });
  }
  return (
    <div ref={ref} class="miniature">
      <small class="line">
        {title} <span class="figure">{duration(frame.duration_ns)}</span>
      </small>
      <Canvas
        label={title}
        width={width}
        height={ROWS * ROW_PX - 1}
        paint={(pen) => {
          pen.fill({ x: 0, y: 0, width: columns, height: pen.height }, pen.theme.color("sunken"), 1, 2);
          if (reply) for (const item of items) paintBox(pen, reply, item);
        }}
        itemAt={(point) => items.find((item) => holds(item, point))}
        describe={(item) => reply && describe(reply, item)}
        onClick={onClick}
      />
    </div>
  );
}
