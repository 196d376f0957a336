import { address, select } from "../data/address";
import type { Params } from "../data/api";
import { Query } from "../data/query";
import { rowLoader } from "../data/rows";
import { scope, scopeParams, seriesNames } from "../data/scope";
import { hasFrames, hasTimes } from "../data/session";
import { ChosenName } from "../ui/ChosenName";
import { Download, Menu, Search, Segments } from "../ui/controls";
import { ScopeChoice, SeriesChoice, ThreadChoice, Toolbar } from "../ui/Toolbar";
import { LogTable } from "./LogTable";
import { searchPattern, StatsTable } from "./StatsTable";
import { sortParams } from "./Table";

const stats = new Query(rowLoader("stats"), { restMs: 250 });

const EXTRA_COLUMNS: Partial<Record<string, string>> = {
  calls: "+p50,p95,p99",
  frames: "count,total,self,frame_mean,frame_p50,frame_p95,frame_p99,frame_max",
};

const NOTES = "message,value,annotation";
const LOG_KINDS: [string, string][] = [
  ["", "Messages and values"],
  ["message", "Messages"],
  ["zone", "Zones"],
  [`zone,${NOTES}`, "Everything"],
];

function views(): [string, string][] {
  const all: [key: string, text: string, isUseful: boolean][] = [
    ["flat", "Flat", true],
    ["tree", "Tree", true],
    ["bottom-up", "Bottom up", true],
    ["callers", "Callers and callees", true],
    ["objects", "Objects", seriesNames.value.includes("zones")],
    ["thread", "By thread", true],
    ["log", "Log", hasTimes.value],
  ];
  return all.filter((view) => view[2]).map(([key, text]) => [key, text]);
}

function paramsOf(view: string): Params {
  if (view === "log")
    return {
      ...scope.value?.params(),
      thread: address.thread.value,

      kind: address.kind.value ?? NOTES,
    };
  return {
    ...scopeParams.value,
    ...sortParams(),
    ...(view === "thread" ? { by: view } : { view }),
    name: view === "callers" ? address.name.value : searchPattern(),
    columns: EXTRA_COLUMNS[address.columns.value ?? ""],
  };
}

export function TablesPanel() {
  const view = address.view.value ?? "flat";
  const params = paramsOf(view);
  const choose = (chosen: string) =>
    select({
      view: chosen,
      sort: null,
      reverse: null,
      ...(chosen === "callers" && { name: address.name.value ?? stats.reply.value?.rows[0]?.name }),
    });
  return (
    <section aria-label="Tables">
      <Toolbar>
        {view !== "callers" && <Search />}
        {view !== "log" && <ChosenName />}
        <span class="spacer" />
        {view !== "log" && <SeriesChoice shown={stats.reply.value?.of} />}
        <ThreadChoice />
        <ScopeChoice />
        <Download route={view === "log" ? "log" : "stats"} params={params} />
      </Toolbar>
      <Toolbar>
        <Segments label="View" value={view} options={views()} onChange={choose} />
        <span class="spacer" />
        {view === "log" ? (
          <Menu label="Entries" value={address.kind.value} options={LOG_KINDS} onChange={(kind) => select({ kind })} />
        ) : (
          <Menu
            label="Columns"
            value={address.columns.value}
            options={[
              ["", "Usual columns"],
              ["calls", "With percentiles"],
              ...(hasFrames.value ? [["frames", "For each frame"] as [string, string]] : []),
            ]}
            onChange={(columns) => select({ columns, sort: null, reverse: null })}
          />
        )}
      </Toolbar>
      {view === "log" ? (
        <LogTable params={params} />
      ) : view === "callers" && !params.name ? (
        <p class="empty">Click a name in any other view to see its callers and callees.</p>
      ) : (
        <StatsTable query={stats} params={params} />
      )}
    </section>
  );
}
