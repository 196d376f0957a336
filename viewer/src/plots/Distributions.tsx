import { useMemo } from "preact/hooks";
import { range, spanText } from "../data/address";
import { Query } from "../data/query";
import type { Plot } from "../data/replies";
import { Status } from "../ui/controls";
import { counted, duration, percent } from "../ui/format";
import { Tip } from "../ui/Tooltip";
import { Chart } from "./Chart";

const BINS = 120;

const durations = new Query<Plot>("plot", { restMs: 1000 });

/** The share of frames at each length, for the capture and for any that it is compared with. */
export function Distributions() {
  const plot = durations.use({ of: "durations", width: BINS, frames: spanText(range.value) });
  const chart = useMemo(() => {
    const lines = plot?.lines.toReversed(); // the new one is drawn over the old
    const starts = [...new Set(lines?.flatMap((line) => line.points.map(([x]) => x)))].sort((a, b) => a - b);
    if (!lines || !starts.length) return undefined;
    // An empty bin on each side gives the outermost ones their edges.
    const [first = 0, second = first * 1.1] = starts;
    const ratio = second / Math.max(first, 1);
    starts.unshift(first / ratio);
    starts.push(...[ratio, ratio ** 2].map((factor) => factor * (starts.at(-1) ?? 0)));
    const counts = lines.map(({ points }) => starts.map((start) => points.find(([x]) => x === start)?.[2] ?? 0));
    // A square root keeps the few slow frames visible beside the many ordinary ones.
    const heights = counts.map((side) => {
      const frames = side.reduce((sum, count) => sum + count, 0) || 1;
      return side.map((count) => Math.sqrt(count / frames));
    });
    const facts = (bin: number) =>
      Object.fromEntries(
        lines.map(({ name }, side) => [lines.length > 1 ? name : "Count", counted(counts[side]?.[bin] ?? 0, "frame")]),
      );
    return (
      <Chart
        label="How long frames take"
        isLogarithmic
        data={[starts.map((ns) => Math.max(ns, 1)), ...heights]}
        colors={lines.map(({ name }) => (name === "old" ? "old" : "accent"))}
        spellX={duration}
        spellY={(height) => percent(height ** 2)}
        describe={(bin) => <Tip title={`From ${duration(starts[bin] ?? 0)}`} facts={facts(bin)} />}
      />
    );
  }, [plot]);
  return chart ?? <Status query={durations} />;
}
