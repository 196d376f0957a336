import { encode, request } from "./api";
import type { Load } from "./query";
import type { Row, Stats } from "./replies";

/** Loads `stats` or `diff` with its rows in order. Asked the same again, it fetches only the rows that changed. */
export function rowLoader(route: string): Load<Stats> {
  let known: { key: string; cursor: Stats["cursor"]; rows: Map<number, Row> } | undefined;
  return async function load(params, signal): Promise<Stats> {
    const key = encode(params);
    const earlier = known?.key === key ? known : undefined;
    const reply = await request<Stats>(route, { ...params, since: earlier?.cursor }, { signal });
    const all = new Map(reply.reset ? [] : earlier?.rows);
    for (const row of reply.rows) all.set(row.id, row);
    const rows = reply.order.flatMap((id) => all.get(id) ?? []);
    if (earlier && rows.length < reply.order.length) {
      known = undefined;
      return load(params, signal);
    }
    known = { key, cursor: reply.cursor, rows: new Map(rows.map((row) => [row.id, row])) };
    return { ...reply, rows };
  };
}
