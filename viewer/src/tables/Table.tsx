import type { ComponentChild } from "preact";
import { address, select } from "../data/address";
import type { Params } from "../data/api";
import { outage } from "../data/session";

export interface Column<Row> {
  key: string;
  title: string;
  cell: (row: Row) => ComponentChild;
  /** Numbers stand to the right. One column of text takes the room that is left. */
  look?: "number" | "wide";
  /** The order that the first click gives. A column without one cannot be sorted by. */
  rises?: boolean;
}

export function sortParams(): Params {
  return { sort: address.sort.value, reverse: Boolean(address.reverse.value) };
}

interface Props<Row> {
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row, position: number) => number;
  /** The order that the rows are in. */
  sort: { key: string; rises: boolean };
  onClick: (row: Row) => void;
  isChosen?: (row: Row) => boolean;
}

export function Table<Row>({ columns, rows, keyOf, sort, onClick, isChosen }: Props<Row>) {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ key, title, look, rises }) => (
            <th
              key={key}
              class={look}
              aria-sort={key !== sort.key ? undefined : sort.rises ? "ascending" : "descending"}
            >
              <button
                disabled={rises === undefined || Boolean(outage.value)}
                onClick={() => select({ sort: key, reverse: key === sort.key && rises === sort.rises ? 1 : null })}
              >
                {title}
              </button>
            </th>
          ))}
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
