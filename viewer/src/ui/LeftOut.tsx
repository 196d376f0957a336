import type { Detail } from "../data/replies";
import { frameCount } from "../data/session";
import { counted, duration, number } from "./format";

/** How much of the whole capture has detail. While that grows, the figures lag behind it. */
export function KeptFrames({ detail }: { detail: Detail | undefined }) {
  if (!detail?.left_out_ns) return null;
  return (
    <span class="muted" title="It was recorded with --keep-slow or --max-size. Pale frames have only their time.">
      Detail was kept for {number(detail.detailed_frames)} of {detail.frames < frameCount.value && "the first "}
      {counted(detail.frames, "frame")}
      {detail.averaged_frames > 0 && `; ${number(detail.averaged_frames)} have only a mean time`}
    </span>
  );
}

/** What the sums of one view stand for. */
export function Coverage({ detail }: { detail: Detail | undefined }) {
  if (!detail?.left_out_ns) return null;
  if (detail.covers === "totals") return <p class="more muted">These are totals of the whole run.</p>;
  return (
    <p class="more bad">
      {detail.kept_ns
        ? `These figures cover only the ${duration(detail.kept_ns)} of ${duration(detail.kept_ns + detail.left_out_ns)} whose detail was kept.`
        : "The detail of this time was left out."}
    </p>
  );
}
