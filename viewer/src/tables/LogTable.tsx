import { useMemo, useState } from "preact/hooks";
import { select, spanText } from "../data/address";
import type { Params } from "../data/api";
import { Query } from "../data/query";
import type { Log } from "../data/replies";
import { move } from "../data/session";
import { Kind, Status } from "../ui/controls";
import { duration } from "../ui/format";
import { type Column, FIRST_LIMIT, More, Table } from "./Table";

type Entry = Log["entries"][number];

const AROUND_NS = 5e6;

const log = new Query<Log>("log", { restMs: 500 });

const COLUMNS = (
  [
    { key: "time_ns", title: "Time", look: "number", cell: (entry) => `${(entry.time_ns / 1e9).toFixed(6)} s` },
    { key: "frame", title: "Frame", look: "number", cell: (entry) => entry.frame },
    { key: "thread", title: "Thread", cell: (entry) => entry.thread },
    { key: "kind", title: "Kind", cell: (entry) => <Kind kind={entry.kind} /> },
    {
      key: "duration_ns",
      title: "Took",
      look: "number",
      cell: ({ duration_ns }) => duration_ns !== null && duration(duration_ns),
    },
    { key: "name", title: "Name", cell: (entry) => entry.name },
    { key: "value", title: "Value", look: "wide", cell: ({ value }) => <span title={String(value)}>{value}</span> },
  ] satisfies Column<Entry>[]
).map((column) => ({ ...column, isSortable: true }));

function showInTimeline({ frame, time_ns }: Entry): void {
  if (frame !== null) move({ go: frame }, { tab: "timeline", find: null, scope: null });
  else
    select({
      tab: "timeline",
      find: null,
      time: spanText({ start: Math.max(0, time_ns - AROUND_NS), end: time_ns + AROUND_NS }),
    });
}

export function LogTable({ params }: { params: Params }) {
  const [limit, setLimit] = useState(FIRST_LIMIT);
  const reply = log.use({ ...params, limit });
  const table = useMemo(
    () =>
      reply?.entries[0] && (
        <Table
          columns={COLUMNS}
          rows={reply.entries}
          keyOf={(_, position) => position}
          usualSort="time_ns"
          onClick={showInTimeline}
        />
      ),
    [reply],
  );
  return (
    <div class="stage">
      <div class="scroller">
        {table}
        {reply && <More shown={reply.entries.length} count={reply.row_count} onMore={() => setLimit(limit * 4)} />}
      </div>
      <Status query={log}>{reply?.entries.length === 0 && "No entries match the selection."}</Status>
    </div>
  );
}
