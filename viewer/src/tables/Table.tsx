import type { ComponentChild } from "preact";
import { address, select } from "../data/address";
import type { Params } from "../data/api";
import { outage } from "../data/session";
import { number } from "../ui/format";

export interface Column<Row> {
  key: string;
  title: string;
  cell: (row: Row) => ComponentChild;
  /** Numbers stand to the right. One column of text takes the room that is left. */
  look?: "number" | "wide";
  isSortable?: boolean;
}

export function sortParams(): Params {
  return { sort: address.sort.value, reverse: Boolean(address.reverse.value) };
}

interface Props<Row> {
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row, position: number) => number;
  /** What the rows are sorted by until the user chooses. */
  usualSort: string;
  onClick: (row: Row) => void;
  isChosen?: (row: Row) => boolean;
}

/** The server sorts, since the page has only the top rows. */
export function Table<Row>({ columns, rows, keyOf, usualSort, onClick, isChosen }: Props<Row>) {
  const [sort, isReversed] = [address.sort.value ?? usualSort, Boolean(address.reverse.value)];
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ key, title, look, isSortable }) => {
            const risesUsually = look !== "number" || key === "time_ns" || key === "frame";
            return (
              <th
                key={key}
                class={look}
                aria-sort={key !== sort ? undefined : risesUsually === isReversed ? "descending" : "ascending"}
              >
                <button
                  disabled={!isSortable || Boolean(outage.value)}
                  onClick={() => select({ sort: key, reverse: key === sort && !isReversed ? 1 : null })}
                >
                  {title}
                </button>
              </th>
            );
          })}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, position) => (
          <tr key={keyOf(row, position)} class={isChosen?.(row) ? "chosen" : undefined} onClick={() => onClick(row)}>
            {columns.map(({ key, look, cell }) => (
              <td key={key} class={look}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export const FIRST_LIMIT = 200;

export function More({ shown, count, onMore }: { shown: number; count: number; onMore: () => void }) {
  if (shown >= count) return null;
  return (
    <p class="more">
      {number(shown)} of {number(count)} rows.{" "}
      <button class="link" onClick={onMore}>
        Show more
      </button>
    </p>
  );
}
