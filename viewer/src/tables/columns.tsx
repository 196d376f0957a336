import type { Label, Row, Stats } from "../data/replies";
import { amount, signed, sourceOf } from "../ui/format";
import type { Column } from "./Table";

/** What is shown in another way, or says little beside the rest. */
const UNLISTED = new Set(["id", "parent", "group", "line", "tid", "hits", "unfinished", "self_old", "self_new"]);

function unitOf(key: string, seriesUnit: string): string {
  return key.endsWith("percent") ? "percent" : key.includes("count") ? "count" : seriesUnit;
}

function titleOf(key: string): string {
  const words = key === "percent" ? "change" : key.replaceAll("_", " ");
  return key.startsWith("category.") ? key.slice("category.".length) : words.charAt(0).toUpperCase() + words.slice(1);
}

function numberCell({ unit, total }: Stats, key: string, row: Row) {
  const value = row[key];
  if (typeof value !== "number") return key === "percent" && row.only === "new" ? "new" : "";
  if (/delta|percent/.test(key)) {
    const look = row.significant === false || !value ? "muted" : value > 0 ? "worse" : "better";
    return <span class={look}>{signed(value, unitOf(key, unit))}</span>;
  }
  const text = amount(value, unitOf(key, unit));
  if (!total || (key !== "total" && key !== "self")) return text;
  return (
    <span class="share" style={{ "--share": value / total }}>
      <small>{amount((100 * value) / total, "percent")}</small>
      {text}
    </span>
  );
}

/** All columns but the name, from what the rows hold. */
export function columnsOf(stats: Stats): Column<Row>[] {
  const keys = Object.keys(stats.rows[0] ?? {}).filter((key) => !UNLISTED.has(key));
  const has = (key: string, type: string) => stats.rows.some((row) => typeof row[key] === type);
  return [
    ...keys
      .filter((key) => key === "percent" || has(key, "number"))
      .map((key): Column<Row> => ({
        key,
        title: titleOf(key),
        look: "number",
        rises: false,
        cell: (row) => numberCell(stats, key, row),
      })),
    ...["category", "module", "file"]
      .filter((key) => has(key, "string"))
      .map((key): Column<Row> => ({
        key,
        title: key === "file" ? "Source" : titleOf(key),
        cell: (row) => <span class="muted">{key === "file" ? sourceOf(row as Label) : row[key]}</span>,
      })),
  ];
}
