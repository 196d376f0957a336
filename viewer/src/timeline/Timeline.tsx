import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { address, select, zoomNs } from "../data/address";
import type { Timeline as Reply, Track } from "../data/replies";
import { seriesNames } from "../data/scope";
import { isFollowing, move, state } from "../data/session";
import { Canvas, useSize } from "../draw/Canvas";
import { ChosenName } from "../ui/ChosenName";
import { Kind, Search, Segments, Status } from "../ui/controls";
import { contains, counted, duration } from "../ui/format";
import { ThreadChoice, Toolbar } from "../ui/Toolbar";
import { type Culprits, pointedOut } from "../why/explanation";
import { describe } from "./describe";
import { type BoxItem, type Item, Layout, RULER_PX } from "./layout";
import { paintTimeline } from "./paint";
import { goToLongestMatch, moveTimeline, shownFrame, shownNs, stretchParams, timeline, zoomTo } from "./view";

const GUTTER_PX = 132;

function Matches({ found }: { found: Reply["found"] | undefined }) {
  const text = address.find.value;
  const [absent, setAbsent] = useState<string>();
  if (!text) return null;
  if (absent === text) return <span class="muted">Nowhere in the capture</span>;
  return (
    <>
      <span class="muted">
        {found?.count ? `${counted(found.count, "match", "matches")}, ${duration(found.total_ns)}` : "None in view"}
      </span>
      <button
        class="link"
        onClick={() =>
          void goToLongestMatch().then(
            (exists) => exists || setAbsent(text),
            () => undefined,
          )
        }
      >
        Longest anywhere
      </button>
    </>
  );
}

function Controls({ reply }: { reply: Reply | undefined }) {
  const found = reply?.found;
  return (
    <Toolbar>
      <Search onEnter={() => found?.count && zoomTo({ start: found.start_ns, end: found.end_ns })} />
      <Matches found={found} />
      <ChosenName />
      <span class="spacer" />
      {zoomNs.value && (
        <button title="Fit (F)" onClick={() => select({ time: null })}>
          Fit
        </button>
      )}
      <ThreadChoice />
      {seriesNames.value.includes("zones") &&
        seriesNames.value.some((name) => name === "samples" || name === "waits") && (
          <Segments
            label="Sampled stacks"
            value={address.stacks.value ?? ""}
            options={[
              ["", "Stacks between zones"],
              ["all", "All"],
              ["none", "None"],
            ]}
            onChange={(stacks) => select({ stacks })}
          />
        )}
    </Toolbar>
  );
}

function Legend({ reply }: { reply: Reply }) {
  const states = new Set(reply.tracks.flatMap((track) => track.states.map((box) => reply.labels[box[2]]?.name ?? "")));
  const notes = [
    reply.pending && "Filling in zones…",
    reply.omitted.length > 0 && `Zoom in to see ${reply.omitted.join(" and ")}.`,
    reply.more_tracks > 0 && `${counted(reply.more_tracks, "more thread")} can be chosen above.`,
  ];
  return (
    <footer>
      {[...states].sort().map((kind) => (
        <Kind key={kind} kind={kind} />
      ))}
      <span class="spacer" />
      {notes.filter(Boolean).join(" ") || "Wheel or W and S to zoom, drag or A and D to pan"}
    </footer>
  );
}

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
  if (type === "zones") return null;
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

  const scene = layout && {
    layout,
    scrollY,
    frame: shownFrame.value,
    budgetNs: state.value?.budget_ns ?? undefined,
    standsOut: highlighter(culprits, find),
    chosenName: address.name.value,
    pinNs: culprits?.place?.time_ns,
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
