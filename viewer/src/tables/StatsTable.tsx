import { useMemo, useState } from "preact/hooks";
import { address, select } from "../data/address";
import type { Params } from "../data/api";
import type { Query } from "../data/query";
import type { Row, Stats } from "../data/replies";
import { Icon, Status } from "../ui/controls";
import { losses, number } from "../ui/format";
import { columnsOf } from "./columns";
import { type Column, Table } from "./Table";
import { Coverage } from "../ui/LeftOut";

const FIRST_LIMIT = 200;
const MOST_INDENT = 32;
const NO_OBJECTS = "No objects match. Zones with names like /level/enemies/3 roll up here.";
const RELATIONS: Partial<Record<string, string>> = { caller: "called by", self: "", callee: "calls" };

/** The shell pattern for names that hold the searched text, whatever the case. */
export function searchPattern(): string | undefined {
  const letters = address.find.value
    ?.replace(/[*?[\\]/g, "\\$&")
    .replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
  return letters && `*${letters}*`;
}

function Rows({ stats }: { stats: Stats }) {
  const [folded, setFolded] = useState(new Set<number>());
  const [chosen, isReversed] = [address.name.value, Boolean(address.reverse.value)];
  const sortKey = address.sort.value ?? (stats.diff ? "self_delta" : stats.view === "flat" ? "self" : "total");
  return useMemo(() => {
    const depths = new Map<number, number>();
    const parents = new Set(stats.rows.map((row) => row.parent));
    const hidden = new Set<number>();
    for (const { id, parent } of stats.rows) {
      depths.set(id, (depths.get(parent) ?? -1) + 1);
      if (folded.has(parent) || hidden.has(parent)) hidden.add(id);
    }
    const isTree = stats.view !== "callers" && stats.rows.some((row) => depths.get(row.id));
    const toggle = (event: Event, id: number) => {
      event.stopPropagation();
      setFolded(new Set(folded.has(id) ? [...folded].filter((each) => each !== id) : [...folded, id]));
    };
    const name = ({ id, name, relation }: Row) => (
      <span class="name" title={name} style={{ "--depth": isTree ? Math.min(depths.get(id) ?? 0, MOST_INDENT) : 0 }}>
        {isTree && (
          <button
            class="twist"
            aria-label="Fold"
            aria-expanded={!folded.has(id)}
            disabled={!parents.has(id)}
            onClick={(event) => toggle(event, id)}
          >
            <Icon name="next" />
          </button>
        )}
        {typeof relation === "string" && <small>{RELATIONS[relation]}</small>}
        <span>{name}</span>
      </span>
    );
    const threads = [...new Set(stats.rows.map((row) => row.thread))];
    const columns: Column<Row>[] = [
      ...(threads[0] === undefined ? [] : [{ key: "thread", title: "Thread", cell: (row: Row) => row.thread }]),
      { key: "name", title: "Name", look: "wide", rises: true, cell: name },
      ...columnsOf(stats),
    ];
    return (
      <Table
        columns={columns}
        rows={stats.rows
          .filter(({ id }) => !hidden.has(id))
          .sort((a, b) => threads.indexOf(a.thread) - threads.indexOf(b.thread))}
        keyOf={({ id }) => id}
        sort={{ key: sortKey, rises: (sortKey === "name") !== isReversed }}
        isChosen={(row) => row.name === chosen}
        onClick={(row) => select({ name: row.name })}
      />
    );
  }, [stats, folded, chosen, sortKey, isReversed]);
}

/** The rows of `stats` or of `diff`. */
export function StatsTable({ query, params }: { query: Query<Stats>; params: Params }) {
  const [limit, setLimit] = useState(FIRST_LIMIT);
  const stats = query.use({ ...params, limit });
  const lost = losses(stats?.lost);
  return (
    <div class="stage">
      <div class="scroller">
        <Coverage detail={stats?.detail} />
        {lost && <p class="more bad">These figures lack {lost}.</p>}
        {stats && stats.rows.length > 0 && <Rows key={`${stats.view} ${stats.of}`} stats={stats} />}
        {stats && stats.rows.length < stats.row_count && (
          <p class="more">
            {number(stats.rows.length)} of {number(stats.row_count)} rows.{" "}
            <button class="link" onClick={() => setLimit(limit * 4)}>
              Show more
            </button>
          </p>
        )}
      </div>
      <Status query={query}>
        {stats?.rows.length === 0 && (stats.view === "objects" ? NO_OBJECTS : "No rows match the selection.")}
      </Status>
    </div>
  );
}
