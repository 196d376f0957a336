import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { address, select, zoomNs } from "../data/address";
import type { Track } from "../data/replies";
import { ofZones, seriesNames } from "../data/scope";
import { budgetNs, isFollowing, move } from "../data/session";
import { Canvas, useSize } from "../draw/Canvas";
import { Status } from "../ui/controls";
import { contains } from "../ui/format";
import { type Culprits, pointedOut } from "../why/explanation";
import { Controls, Legend } from "./Controls";
import { describe } from "./describe";
import { type BoxItem, type Item, Layout, RULER_PX } from "./layout";
import { paintTimeline } from "./paint";
import { moveTimeline, shownFrame, shownNs, stretchParams, timeline, zoomTo } from "./view";

const GUTTER_PX = 132;

function highlighter(culprits: Culprits | undefined, text: string | undefined) {
  if (text) return ({ label }: BoxItem) => contains(label.name, text);
  if (!culprits?.all.some(({ path }) => path.length)) return undefined;
  return ({ label, track, type }: BoxItem) =>
    culprits.all.some(
      ({ thread, name, zone, lock }) =>
        thread === track.name && label.name === (type === "zones" ? zone : type === "locks" ? lock : name),
    );
}

/** The series in which to look up the name of a box. */
function seriesOf({ type, box, track }: BoxItem): string | null {
  if (type === "zones") return ofZones.value;
  const middleNs = (box[0] + box[1]) / 2;
  const band = track.states.find(([startNs, endNs]) => startNs <= middleNs && middleNs < endNs);
  const isWait = ["blocked", "lock", "preempted"].includes(timeline.reply.value?.labels[band?.[2] ?? -1]?.name ?? "");
  return seriesNames.value.find((name) => name === (isWait ? "waits" : "samples")) ?? null;
}

export function Timeline() {
  const [ref, outerWidth, height] = useSize();
  const [scrollY, setScrollY] = useState(0);
  const [folded, setFolded] = useState<number[]>([]);
  const width = Math.max(0, outerWidth - GUTTER_PX);
  const [find, thread, stacks] = [address.find.value, address.thread.value, address.stacks.value];
  const reply = timeline.use(width ? { ...stretchParams.value, width, find, thread } : undefined);
  const [span, culprits] = [shownNs.value, pointedOut.value];

  const isMoving = isFollowing.value || zoomNs.value;
  const rowCounts = useRef(new Map<string, number>()).current;
  const layout = useMemo(() => {
    if (!isMoving) rowCounts.clear();
    // A function inside a zone can only be pointed out with the stacks below it.
    const needsStacks = (track: Track) =>
      culprits?.all.some((each) => each.thread === track.name && each.stack && each.name !== each.zone);
    const stacksOf = (track: Track) => (needsStacks(track) ? "all" : (stacks ?? "between"));
    return (
      reply &&
      span &&
      new Layout(reply, { ...span, widthPx: width }, { stacksOf, isFolded: ({ id }) => folded.includes(id), rowCounts })
    );
  }, [reply, span, width, stacks, folded, culprits]);

  const pointedY = culprits?.place && layout?.laneOf(culprits.place.track)?.y;
  useLayoutEffect(() => {
    if (pointedY) ref.current?.scrollTo({ top: pointedY - RULER_PX, behavior: "smooth" });
  }, [pointedY, address.cause.value]);

  const standsOut = highlighter(culprits, find);
  const scene = layout && {
    layout,
    scrollY,
    frame: shownFrame.value,
    budgetNs: budgetNs.value,
    standsOut,
    chosenName: address.name.value,
    pinNs: standsOut ? undefined : culprits?.place?.time_ns,
  };

  return (
    <section class="timeline" aria-label="Timeline">
      <Controls reply={reply} />
      <div class="stage">
        <div class="lanes" ref={ref} onScroll={(event) => setScrollY(event.currentTarget.scrollTop)}>
          <div class="gutter" style={{ width: `${GUTTER_PX}px` }}>
            <div class="corner" style={{ height: `${RULER_PX}px` }} />
            {layout?.lanes.map(({ name, track, height }) => (
              <button
                key={track?.id ?? `value ${name}`}
                style={{ height: `${height}px` }}
                title={name}
                disabled={!track}
                aria-expanded={track && !folded.includes(track.id)}
                onClick={() =>
                  track &&
                  setFolded(folded.includes(track.id) ? folded.filter((id) => id !== track.id) : [...folded, track.id])
                }
              >
                <b>{name}</b>
                <small>{!track ? "value" : track.kind === "thread" ? track.tid : track.kind}</small>
              </button>
            ))}
          </div>
          <Canvas<Item>
            label="Zones and stacks over time"
            width={width}
            height={height}
            paint={(pen, hovered) => scene && paintTimeline(pen, scene, hovered)}
            itemAt={({ x, y }) => layout?.itemAt(x, y, scrollY)}
            describe={(item) => reply && describe(reply, item)}
            onClick={(item) => {
              if (item?.type === "frame") move({ go: item.frame[0] });
              else if (item?.type === "zones" || item?.type === "stacks")
                select({ name: item.label.name, of: seriesOf(item) });
              else select({ name: null, cause: null });
            }}
            onDoubleClick={(item) => item && "box" in item && zoomTo({ start: item.box[0], end: item.box[1] })}
            onDrag={({ last, to }) => {
              moveTimeline({ pan: (last.x - to.x) / width });
              ref.current?.scrollBy(0, last.y - to.y);
            }}
            onWheel={moveTimeline}
          />
        </div>
        <Status query={timeline}>{layout?.items.length === 0 && "Nothing was recorded in this stretch."}</Status>
      </div>
      {reply && <Legend reply={reply} />}
    </section>
  );
}
