import { useMemo, useState } from "preact/hooks";
import { address, select, spanText } from "../data/address";
import type { Params } from "../data/api";
import { Query } from "../data/query";
import type { Log } from "../data/replies";
import { isGrowing, move } from "../data/session";
import { Kind, Status } from "../ui/controls";
import { contains, duration, number } from "../ui/format";
import { type Column, Table } from "./Table";

type Entry = Log["entries"][number];

const FIRST_LIMIT = 500;
const AROUND_NS = 5e6;

const log = new Query<Log>("log", { restMs: 500 });

const COLUMNS = [
  {
    key: "time_ns",
    title: "Time",
    look: "number",
    rises: true,
    cell: (entry) => `${(entry.time_ns / 1e9).toFixed(6)} s`,
  },
  { key: "frame", title: "Frame", look: "number", rises: true, cell: (entry) => entry.frame },
  { key: "thread", title: "Thread", rises: true, cell: (entry) => entry.thread },
  { key: "kind", title: "Kind", rises: true, cell: (entry) => <Kind kind={entry.kind} /> },
  {
    key: "duration_ns",
    title: "Took",
    look: "number",
    rises: false,
    cell: ({ duration_ns }) => duration_ns !== null && duration(duration_ns),
  },
  { key: "name", title: "Name", rises: true, cell: (entry) => entry.name },
  {
    key: "value",
    title: "Value",
    look: "wide",
    rises: false,
    cell: ({ value }) => <span title={String(value ?? "")}>{value}</span>,
  },
] satisfies (Column<Entry> & { key: keyof Entry })[];

function showInTimeline({ frame, time_ns }: Entry): void {
  const time = spanText({ start: Math.max(0, time_ns - AROUND_NS), end: time_ns + AROUND_NS });
  if (frame === null) select({ tab: "timeline", find: null, time });
  else move({ go: frame }, { tab: "timeline", find: null, scope: null });
}

/** Empty cells come first, then numbers, then text. */
function compare(a: Entry[keyof Entry], b: Entry[keyof Entry]): number {
  const rank = (cell: typeof a) => (cell === null ? 0 : typeof cell === "number" ? 1 : 2);
  return rank(a) - rank(b) || (typeof a === "string" ? a.localeCompare(String(b)) : Number(a) - Number(b));
}

/** The server gives the first or the last entries, and the page searches and sorts those. */
export function LogTable({ params }: { params: Params }) {
  const [limit, setLimit] = useState(FIRST_LIMIT);
  const column = COLUMNS.find(({ key }) => key === address.sort.value);
  const [key, find] = [column?.key ?? "time_ns", address.find.value ?? ""];
  const rises = column ? column.rises !== Boolean(address.reverse.value) : !isGrowing.value;
  const last = key === "time_ns" || key === "frame" ? !rises : isGrowing.value;
  const entries = log.use({ ...params, limit, last })?.entries;
  const table = useMemo(() => {
    const rows = entries?.filter(({ thread, kind, name, value }) =>
      contains([thread, kind, name, value].join("\n"), find),
    );
    rows?.sort((a, b) => (rises ? 1 : -1) * compare(a[key], b[key]));
    return (
      rows?.[0] && (
        <Table
          columns={COLUMNS}
          rows={rows}
          keyOf={(_, position) => position}
          sort={{ key, rises }}
          onClick={showInTimeline}
        />
      )
    );
  }, [entries, key, rises, find]);
  return (
    <div class="stage">
      <div class="scroller">
        {entries?.length === limit && (
          <p class="more">
            Only the {last ? "last" : "first"} {number(limit)} entries of the selection are shown, searched and sorted.{" "}
            <button class="link" onClick={() => setLimit(limit * 4)}>
              Show more
            </button>
          </p>
        )}
        {table}
      </div>
      <Status query={log}>{entries && !table && "No entries match."}</Status>
    </div>
  );
}
