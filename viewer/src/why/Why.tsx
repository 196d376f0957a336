import { computed } from "@preact/signals";
import { address } from "../data/address";
import { Query } from "../data/query";
import type { Frame, Timeline } from "../data/replies";
import { isFollowing, move, state } from "../data/session";
import { timeline } from "../timeline/view";
import { Status } from "../ui/controls";
import { duration, signed } from "../ui/format";
import { Causes } from "./Causes";
import { AFTER_TIMELINE, explanation } from "./explanation";
import { Groups } from "./Groups";
import { Miniature, tellingDepth } from "./Miniature";

const thisPicture = new Query<Timeline>("timeline", AFTER_TIMELINE);
const typicalPicture = new Query<Timeline>("timeline", AFTER_TIMELINE);

const ownThread = computed(() => (address.thread.value ? undefined : timeline.reply.value?.tracks[0]?.name));

function Explanation({ frame, typical }: { frame: Frame; typical: Frame }) {
  const hasExcess = frame.spike || frame.duration_ns > typical.duration_ns;
  const spike = explanation.use(hasExcess ? { frame: frame.index } : undefined)?.spikes[0];
  // Without a thread, a picture is of the frames' own.
  const thread = (hasExcess && spike?.causes[0]?.thread) || undefined;
  const shared = {
    firstDepth: tellingDepth(thisPicture.reply.value),
    scaleNs: Math.max(frame.duration_ns, typical.duration_ns, 1),
    thread: thread === ownThread.value ? undefined : thread,
  };
  return (
    <>
      <Miniature title="This frame" frame={frame} query={thisPicture} {...shared} />
      <Miniature
        title={`A typical one, frame ${typical.index}`}
        frame={typical}
        query={typicalPicture}
        {...shared}
        onClick={() => move({ go: typical.index })}
      />
      <h3>Why</h3>
      <div aria-busy={explanation.isStale.value}>
        {hasExcess ? (
          <>
            <Status query={explanation} />
            {spike && <Causes spike={spike} excessNs={frame.duration_ns - typical.duration_ns} />}
          </>
        ) : (
          <p class="muted">It is no slower than typical frames.</p>
        )}
      </div>
    </>
  );
}

function ThisFrame() {
  const { frame, typical } = state.value ?? {};
  if (!frame) return null;
  const usual = typical ?? frame;
  const ratio = frame.duration_ns / Math.max(usual.duration_ns, 1);
  return (
    <section aria-label="This frame">
      <h2 class="line">
        Frame {frame.index}
        {frame.spike && <span class="badge">spike</span>}
      </h2>
      <p class="headline">
        <b>{duration(frame.duration_ns)}</b>
        {ratio >= 1.5
          ? `${ratio.toFixed(1)} × typical`
          : ratio === 1
            ? "typical"
            : `${signed(frame.duration_ns - usual.duration_ns, "ns")} from typical`}
      </p>
      {isFollowing.value ? (
        <p class="muted">
          Following the newest frame. Press <kbd>Space</kbd> to hold it, or <kbd>P</kbd> for the last spike.
        </p>
      ) : (
        <Explanation frame={frame} typical={usual} />
      )}
    </section>
  );
}

export function Why() {
  return (
    <aside class="why" aria-label="Why">
      <ThisFrame />
      <Groups />
    </aside>
  );
}
