import type { Timeline } from "../data/replies";
import { Kind } from "../ui/controls";
import { duration, instant, number, sourceOf } from "../ui/format";
import { Tip } from "../ui/Tooltip";
import type { BoxItem, Item } from "./layout";
import { GAP_NAMES, shareOfFrame } from "./paint";

const moment = (ns: number) => instant(ns, 1000);

function describeBox(reply: Timeline, item: BoxItem) {
  const {
    type,
    label,
    track,
    box: [startNs, , , count, totalNs, unfinished],
  } = item;
  const facts = {
    [type === "stacks" ? "Time in view" : "Time"]: duration(totalNs) + (unfinished ? ", unfinished" : ""),
    "Of the frame": shareOfFrame(reply, item),
    Start: moment(startNs),
    Thread: track.name,
    [type === "locks" ? "Held by" : type === "stacks" ? "Module" : "Category"]: label.category,
    Source: sourceOf(label),
  };
  const title =
    type === "states" ? <Kind kind={label.name} /> : type === "locks" ? `Waited for ${label.name}` : label.name;
  const sampled = type === "stacks" && "From samples, so its edges are rough.";
  return (
    <Tip
      title={title}
      facts={facts}
      note={count > 1 ? `${number(count)} are too narrow to draw apart, and may have other names.` : sampled}
    />
  );
}

export function describe(reply: Timeline, item: Item) {
  switch (item.type) {
    case "frame": {
      const [index, startNs, endNs] = item.frame;
      return <Tip title={`Frame ${index}`} facts={{ Took: duration(endNs - startNs), At: moment(startNs) }} />;
    }
    case "message": {
      const { text, kind, time_ns, count } = item.message;
      return (
        <Tip
          title={text}
          facts={{ Kind: <Kind kind={kind} />, At: moment(time_ns) }}
          note={count > 1 && `One of ${number(count)} here.`}
        />
      );
    }
    case "gap": {
      const { kind, start_ns, end_ns, count } = item.gap;
      return (
        <Tip
          title={GAP_NAMES[kind] ?? kind}
          facts={{ For: duration(end_ns - start_ns), Count: count > 0 && number(count) }}
        />
      );
    }
    case "value":
      return <Tip title={item.name} facts={{ Value: String(item.value), At: moment(item.timeNs) }} />;
    default:
      return describeBox(reply, item);
  }
}
