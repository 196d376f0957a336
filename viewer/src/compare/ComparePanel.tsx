import { range, spanText } from "../data/address";
import type { Params } from "../data/api";
import { Query } from "../data/query";
import type { Flame, Stats } from "../data/replies";
import { rowLoader } from "../data/rows";
import { seriesParams } from "../data/scope";
import { state } from "../data/session";
import { FlameGraph } from "../flame/FlameGraph";
import { Distributions } from "../plots/Distributions";
import { searchPattern, StatsTable } from "../tables/StatsTable";
import { sortParams } from "../tables/Table";
import { Download, Search, tint } from "../ui/controls";
import { duration, fileNames, number, signed } from "../ui/format";
import { SeriesChoice, ThreadChoice, Toolbar } from "../ui/Toolbar";

const PERCENTILES = ["p50", "p95", "p99", "max"] as const;

const diff = new Query(rowLoader("diff"), { restMs: 500 });
const flame = new Query<Flame>("flame", { restMs: 500 });

/** With one capture, the selected range is held against all frames, or else this frame against a typical one. */
function sides(): { names: [old: string, latest: string]; params: Params } {
  const { old, file = "", frame, typical } = state.value ?? {};
  const frames = spanText(range.value);
  if (old) return { names: fileNames(old.file, file), params: { frames } };
  if (frames)
    return { names: ["all frames", `frames ${frames}`], params: { "old-frames": "0-", "new-frames": frames } };
  const [oldIndex = 0, newIndex = 0] = [(typical ?? frame)?.index, frame?.index];
  return {
    names: [`typical frame ${oldIndex}`, `frame ${newIndex}`],
    params: { "old-frames": oldIndex, "new-frames": newIndex },
  };
}

function FrameTimes({ stats }: { stats: Stats }) {
  const sideRow = (side: "old" | "new") => (
    <tr>
      <td>
        <span class="kind" style={tint(side === "old" ? "old" : "accent")}>
          {side}
        </span>
      </td>
      <td class="number">{number(stats[side]?.frames ?? 0)}</td>
      {PERCENTILES.map((name) => (
        <td key={name} class="number">
          {duration(stats[side]?.[`${name}_ns`] ?? 0)}
        </td>
      ))}
    </tr>
  );
  return (
    <table aria-label="Frame times">
      <tr>
        <th />
        {["Frames", ...PERCENTILES].map((name) => (
          <th key={name} class="number">
            {name}
          </th>
        ))}
      </tr>
      {sideRow("old")}
      {sideRow("new")}
      <tr>
        <td colSpan={2} />
        {PERCENTILES.map((name) => {
          const change = 100 * ((stats.new?.[`${name}_ns`] ?? 0) / (stats.old?.[`${name}_ns`] ?? 1) - 1);
          return (
            <td key={name} class={`number ${Math.abs(change) < 0.05 ? "muted" : change > 0 ? "worse" : "better"}`}>
              {signed(change, "percent")}
            </td>
          );
        })}
      </tr>
    </table>
  );
}

export function ComparePanel() {
  const { names, params: sideParams } = sides();
  const params = { ...sideParams, ...seriesParams.value };
  const tableParams = { ...params, ...sortParams(), name: searchPattern() };
  const stats = diff.reply.value;
  return (
    <section class="compare" aria-label="Compare">
      <Toolbar>
        <Search />
        <span class="sides">
          <span class="muted">old</span> <b>{names[0]}</b> <span class="muted">new</span> <b>{names[1]}</b>
        </span>
        <span class="spacer" />
        <SeriesChoice shown={stats?.of} />
        <ThreadChoice />
        <Download route="diff" params={tableParams} />
      </Toolbar>
      {state.value?.old && stats?.per_frame && (
        <div class="overview">
          <FrameTimes stats={stats} />
          <Distributions />
        </div>
      )}
      <FlameGraph query={flame} params={{ ...params, diff: true }} />
      <StatsTable query={diff} params={tableParams} />
      <footer>
        <span class="worse">Red grew</span> <span class="better">Blue shrank</span> Grey changes are within the noise
        <span class="spacer" />
        {stats && (stats.per_frame ? "Figures are means for one frame" : "Figures are totals")}
      </footer>
    </section>
  );
}
