import { range, select, spanText } from "../data/address";
import { Query } from "../data/query";
import type { Why } from "../data/replies";
import { frameIndex, move } from "../data/session";
import { zoomTo } from "../timeline/view";
import { Download, Kind, Status, tint } from "../ui/controls";
import { counted, duration, shortName } from "../ui/format";
import { clamp } from "../draw/viewport";
import { heading } from "./Causes";

const SHOWN_FRAMES = 7;
const SHOWN_CHANGES = 10;

const allSpikes = new Query<Why>("why", { restMs: 1000 });

function Group({ group, why }: { group: Why["groups"][number]; why: Why }) {
  const { kind, name, frames, excess_ns, unexplained_ns = 0 } = group;
  const current = frameIndex.value ?? -1;
  const worst = () => why.spikes.find((spike) => frames.includes(spike.frame))?.frame ?? frames[0];
  const first = clamp(frames.indexOf(current) - (SHOWN_FRAMES >> 1), 0, frames.length - SHOWN_FRAMES);
  return (
    <li class="group" style={tint(kind)}>
      <button class="line" title="Go to the worst of these" onClick={() => move({ go: worst() })}>
        <b title={name}>{heading(group)}</b>
        {kind !== "unknown" && <Kind kind={kind} />}
        <span class="figure">
          {unexplained_ns > excess_ns / 16 && "at least "}
          {duration(excess_ns)}
        </span>
      </button>
      <span class="meter" style={{ "--share": excess_ns / Math.max(1, ...why.groups.map((each) => each.excess_ns)) }} />
      <small class="frames">
        {counted(frames.length, "spike")}
        {group.rhythm.period_ns !== null && `, every ${duration(group.rhythm.period_ns)}`}
        {frames.slice(first, first + SHOWN_FRAMES).map((frame) => (
          <button key={frame} aria-current={frame === current} onClick={() => move({ go: frame })}>
            {frame}
          </button>
        ))}
        {first + SHOWN_FRAMES < frames.length && "…"}
      </small>
    </li>
  );
}

/** The hang, in a banner if it is stuck. Otherwise it may be no more than a slow shutdown. */
export function Hang({ isStuck }: { isStuck: boolean }) {
  const hang = allSpikes.reply.value?.hang;
  if (hang?.stuck !== isStuck) return null;
  const {
    frame,
    start_ns,
    duration_ns,
    causes: [cause],
  } = hang;
  const show = () => {
    select({ tab: "timeline", cause: null, stacks: "all" });
    zoomTo({ start: start_ns, end: start_ns + duration_ns });
  };
  return (
    <p role={isStuck ? "alert" : undefined} class={isStuck ? "hang" : "muted"}>
      <span>
        Frame {frame} {isStuck ? "hangs: it " : ""}has not ended after {duration(duration_ns)}
        {cause?.name && `; it is in ${shortName(cause.name)}`}.{!isStuck && " That may be a slow shutdown."}{" "}
      </span>
      <button class={isStuck ? undefined : "link"} onClick={show}>
        Show its timeline
      </button>
    </p>
  );
}

/** All spikes of the capture or of the selected range, grouped by cause. */
export function Groups() {
  const params = { frames: spanText(range.value), limit: 50 };
  const why = allSpikes.use(params);
  return (
    <section aria-label="Spikes by cause">
      <header class="line">
        <h3>{range.value ? "Spikes in the range" : "All spikes"}, by cause</h3>
        <Download route="why" params={params} />
      </header>
      <Hang isStuck={false} />
      <Status query={allSpikes}>
        {why?.groups.length === 0 && (why.spikes.length ? "Their detail was left out." : "There are no spikes.")}
      </Status>
      <ol>
        {why?.groups.map((group) => (
          <Group key={group.frames[0]} group={group} why={why} />
        ))}
      </ol>
      {why?.level_changes.slice(0, SHOWN_CHANGES).map(({ frame, from_ns, to_ns, causes: [cause] }) => (
        <p key={frame} class="muted">
          From{" "}
          <button class="link" onClick={() => move({ go: frame })}>
            frame {frame}
          </button>{" "}
          on, frames take {duration(to_ns)}, not {duration(from_ns)}
          {cause && `; the difference is in ${shortName(cause.name)}`}.
        </p>
      ))}
    </section>
  );
}
