import { address, select } from "../data/address";
import type { Culprit, Spike } from "../data/replies";
import { Kind, tint } from "../ui/controls";
import { amount, counted, duration, number, shortName, signed } from "../ui/format";
import { chain } from "./explanation";

const SHOWN_PATH_NAMES = 3;

function awaited({ kind, object }: Culprit): string | false {
  if (!object) return kind === "preempted" && "Other threads had the processor.";
  const peer = object.peer && `${object.peer} (pid ${String(object.pid)})`;
  const name = object.type === "process" && peer ? peer : [object.type, object.name].filter(Boolean).join(" ");
  if (kind === "preempted") return `The ${object.type === "process" ? "process " : ""}${name} kept it from running.`;
  if (kind === "late") return "Its timer fired late.";
  const other = peer && object.type !== "process" ? `, and so for ${peer}` : "";
  return `It waited for ${object.type === "process" && peer ? "" : object.name ? "the " : "a "}${name}${other}.`;
}

/** What a cause is called. The title of one in the program's own code only adds its place in the source. */
export const heading = ({ name, title = name }: { name: string; title?: string }) =>
  title.startsWith(name.slice(0, 16)) ? shortName(name) : title;

function findings(culprit: Culprit): string[] {
  const { kind, how, count, typical_count = 0, zone, name, lock, allocations, stack, path } = culprit;
  const subject = count !== undefined && zone !== name ? `The zone ${zone ?? ""}` : "It";
  const times =
    count === undefined
      ? "more often"
      : `${counted(count, "time")}, not ${number(Math.round(typical_count * 10) / 10)}`;
  const manners = {
    new: `${subject} does not show in typical frames.`,
    more_often: `${subject} ran ${times}.`,
    slower: kind === "unknown" && "It took longer than usual.",
    both: `${subject} ran ${times}, and more slowly.`,
  };
  const callee = kind !== "preempted" && stack?.slice(path.length).find((each) => !each.startsWith("["));
  return [
    how && manners[how],
    awaited(culprit),
    allocations &&
      `It made ${counted(allocations.count, "allocation")} of ${amount(allocations.bytes, "bytes")}, not ${number(Math.round(allocations.typical_count))}, mostly in ${shortName(allocations.site)}.`,
    !lock && !allocations && callee && `Mostly in ${shortName(callee)}.`,
  ].filter((line): line is string => Boolean(line));
}

function Place({ culprit: { thread, path } }: { culprit: Culprit }) {
  const callers = path.slice(0, -1).filter((name) => !name.startsWith("_"));
  const shown = [
    ...(callers.length > SHOWN_PATH_NAMES ? ["…"] : []),
    ...callers.slice(-SHOWN_PATH_NAMES).map(shortName),
  ];
  return (
    <small title={path.join(" › ")}>
      Thread {thread}
      {shown.length > 0 && `, under ${shown.join(" › ")}`}
    </small>
  );
}

function Cause({ cause, position, mostNs }: { cause: Culprit; position: number; mostNs: number }) {
  const isPointedOut = address.cause.value === String(position);
  return (
    <li>
      <button
        class="card"
        style={tint(cause.kind)}
        aria-pressed={isPointedOut}
        onClick={() =>
          select({ cause: isPointedOut ? null : position, time: null, range: null, find: null, thread: null })
        }
      >
        <span class="line">
          <b title={cause.name}>{heading(cause)}</b>
          {cause.kind !== "unknown" && <Kind kind={cause.kind} />}
          <span class="figure">{signed(cause.excess_ns, "ns")}</span>
        </span>
        <span class="meter" style={{ "--share": cause.excess_ns / mostNs }} />
        <span>{findings(cause).join(" ")}</span>
        {cause.thread && <Place culprit={cause} />}
        {chain(cause).map((behind, step) => (
          <span key={step} class="behind" style={tint(behind.kind)}>
            {behind.inferred ? "Probably waited for " : "Held up by "}
            <b>{shortName(behind.name)}</b> on {behind.thread}{" "}
            {behind.kind !== "unknown" && <Kind kind={behind.kind} />}
          </span>
        ))}
        {position === 0 && cause.remedy && <small>{cause.remedy}</small>}
      </button>
    </li>
  );
}

export function Causes({ spike, excessNs }: { spike: Spike; excessNs: number }) {
  const mostNs = Math.max(excessNs, ...spike.causes.map((cause) => cause.excess_ns));
  return (
    <>
      <ol aria-label="Causes">
        {spike.causes.map((cause, position) => (
          <Cause key={position} {...{ cause, position, mostNs }} />
        ))}
      </ol>
      {spike.causes.length === 0 && (
        <p class="muted">
          {spike.lacks_detail
            ? "Its detail was left out, so no cause can be named."
            : "Nothing in it stands out from typical frames."}
        </p>
      )}
      {spike.pacing_ns > 0 && (
        <p class="muted">It missed its beat, and waited {duration(spike.pacing_ns)} more than usual for the next.</p>
      )}
      {spike.lacks_events && <p class="bad">Events of this frame were lost, so the cause may be another.</p>}
    </>
  );
}
