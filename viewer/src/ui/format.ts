import type { Label, Losses } from "../data/replies";

type Units = [size: number, name: string][];

const TIME_UNITS: Units = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
];
const SIZE_UNITS: Units = [
  [1, "B"],
  [2 ** 10, "KiB"],
  [2 ** 20, "MiB"],
  [2 ** 30, "GiB"],
];
const numberFormat = new Intl.NumberFormat("en", {
  maximumFractionDigits: 0,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
});

function unitOf(value: number, units: Units): Units[number] {
  return units.findLast(([size]) => Math.abs(value) >= size * 0.9995) ?? [1, units[0]?.[1] ?? ""];
}

function scaled(value: number, units: Units): string {
  const [size, name] = unitOf(value, units);
  const magnitude = Math.abs(value / size);
  return value
    ? `${(value / size).toFixed(size === 1 || magnitude >= 99.95 ? 0 : magnitude >= 9.995 ? 1 : 2)} ${name}`
    : "0";
}

export const number = (value: number): string => numberFormat.format(value);
export const duration = (ns: number): string => scaled(ns, TIME_UNITS);

/** A time with just the digits that tell it from one `stepNs` away. */
export function instant(ns: number, stepNs: number): string {
  const [size, name] = unitOf(ns, TIME_UNITS);
  return ns ? `${(ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / stepNs) - 1e-9)))} ${name}` : "0";
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(Math.abs(share) < 0.0995 && share ? 1 : 0)}%`;
}

export function amount(value: number, unit: string): string {
  if (unit === "percent") return percent(value / 100);
  return unit === "ns" ? duration(value) : unit === "bytes" ? scaled(value, SIZE_UNITS) : number(value);
}

export function signed(value: number, unit: string): string {
  const text = amount(Math.abs(value), unit);
  return /[1-9]/.test(text) ? (value > 0 ? "+" : "−") + text : text;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

/** The paths of two files, as short as tells them apart. */
export function fileNames(old: string, latest: string): [string, string] {
  return baseName(old) === baseName(latest) ? [old, latest] : [baseName(old), baseName(latest)];
}

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

const LONG_NAME = 48;

/** Empties the template arguments of a long name, which would hide the rest. A Rust name may start with some. */
export function shortName(name: string): string {
  if (name.length <= LONG_NAME || !name.includes("::")) return name;
  let depth = 0;
  return name.replace(/operator[<>=-]+|->|[^]/g, (token, at: number) => {
    if (token === "<" && at) return depth++ ? "" : "<…";
    if (token === ">" && depth) depth--;
    return depth ? "" : token;
  });
}

export function sourceOf({ file, line }: Pick<Label, "file" | "line">): string {
  return file ? baseName(file) + (line ? `:${line}` : "") : "";
}

const LOSS_NOUNS = {
  events: "dropped event",
  samples: "missed sample",
  damaged_blocks: "damaged block",
  garbled_runs: "garbled run",
  stray_ends: "unbalanced zone",
  bad_spans: "impossible span",
};

export function losses(lost: Losses | undefined): string {
  return Object.entries(LOSS_NOUNS)
    .flatMap(([key, noun]) => (lost?.[key] ? counted(lost[key], noun) : []))
    .join(", ");
}

const KIND_NAMES: Partial<Record<string, string>> = {
  cpu: "CPU",
  gpu: "GPU",
  gc: "GC",
  late: "late timer",
  faults: "page faults",
  alloc: "allocation",
  left_out: "detail left out",
  pending: "not yet explained",
};

export const kindName = (kind: string): string => KIND_NAMES[kind] ?? kind;

export function contains(name: string, text: string): boolean {
  return name.toLowerCase().includes(text.toLowerCase());
}
