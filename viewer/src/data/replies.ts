// What the server sends, as docs/internals/routes.md describes it.

export interface Frame {
  index: number;
  start_ns: number;
  duration_ns: number;
  spike: boolean;
  detail?: boolean;
}

export interface State {
  version: number;
  data_version: number;
  title: string | null;
  file: string;
  old: { title: string | null; file: string } | null;
  source: "complete" | "growing" | "loading" | "cut";
  recording: "running" | "paused" | null;
  error: string | null;
  duration_ns: number;
  settings: Record<string, string>;
  budget_ns: number | null;
  origin: string | null;
  mode: "newest" | "manual";
  count: number;
  spikes: number;
  frame: Frame | null;
  typical: Frame | null;
}

export type Losses = Record<string, number>;

/** Only on a capture of which detail was left out. */
export interface Detail {
  covers: "kept" | "frames" | "totals";
  kept_ns: number;
  left_out_ns: number;
  frames: number;
  detailed_frames: number;
  averaged_frames: number;
}

export interface Info {
  default_series: string;
  series: { name: string; unit: string; count: number }[];
  loops: { source: string; name: string | null; thread: string; marks: number }[];
  threads: { name: string; tid: number | null }[];
  tracks: { name: string }[];
  lost: Losses;
  detail?: Detail;
}

export type Percentiles = Record<"p50_ns" | "p95_ns" | "p99_ns" | "max_ns", number | null>;

export type Column = [frame: number, durationNs: number, startNs: number, kind: string | null, hasDetail?: boolean];

export interface Strip {
  first: number | null;
  last: number | null;
  threshold_ns: number;
  columns: Column[];
}

export type Box = [startNs: number, endNs: number, label: number, count: number, totalNs: number, unfinished: number];

export interface Label {
  name: string;
  category?: string | null;
  file?: string | null;
  line?: number | null;
  system?: boolean;
}

export interface Track {
  id: number;
  name: string;
  kind: string;
  tid: number | null;
  process: string | null;
  zones: Box[][];
  stacks: Box[][];
  states: Box[];
  locks: Box[];
}

export interface Timeline {
  start_ns: number;
  end_ns: number;
  pending: boolean;
  omitted: string[];
  frames: [index: number, startNs: number, endNs: number][];
  gaps: { kind: string; track: number | null; start_ns: number; end_ns: number; count: number }[];
  tracks: Track[];
  more_tracks: number;
  labels: Label[];
  values: { name: string; points: [timeNs: number, value: number][] }[];
  messages: { time_ns: number; track: number; kind: string; text: string; count: number }[];
  found: { count: number; total_ns: number; track: number; start_ns: number; end_ns: number } | null;
}

export interface Culprit {
  kind: string;
  name: string;
  path: string[];
  zone: string | null;
  thread: string | null;
  excess_ns: number;
  how: "new" | "more_often" | "slower" | "both" | null;
  count?: number;
  typical_count?: number;
  lock?: string;
  title?: string;
  remedy?: string | null;
  object: { type: string; name: string | null; peer?: string; pid?: number } | null;
  allocations?: { count: number; bytes: number; typical_count: number; site: string };
  stack?: string[];
  inferred?: boolean;
  behind?: Culprit;
}

export interface Spike {
  frame: number;
  duration_ns: number;
  pacing_ns: number;
  lacks_events: boolean;
  lacks_detail: boolean;
  causes: Culprit[];
}

export interface Why {
  spikes: Spike[];
  hang?: Spike & { start_ns: number; stuck: boolean };
  groups: {
    kind: string;
    name: string;
    title: string;
    frames: number[];
    excess_ns: number;
    unexplained_ns?: number;
    rhythm: { period_ns: number | null };
  }[];
  level_changes: { frame: number; from_ns: number; to_ns: number; causes: Culprit[] }[];
  places?: ({ track: number; time_ns: number } | null)[];
}

export interface FlameNode extends Label, Partial<Record<"total" | "self" | "count" | "old" | "new", number>> {
  id: number;
  parent: number | null;
}

export interface Flame {
  of: string;
  unit: string;
  per_frame: boolean;
  nodes: FlameNode[];
  detail?: Detail;
}

export interface Line {
  name: string;
  points: [x: number, least: number, greatest: number][];
}

export interface Plot {
  unit: string;
  lines: Line[];
}

export type Cells = Record<string, string | number | boolean | string[] | null | undefined>;
export type Row = Cells & { id: number; parent: number; name: string };

/** The reply of `stats` and of `diff`. */
export interface Stats {
  view: string;
  diff: boolean;
  of: string;
  unit: string;
  total?: number;
  per_frame?: boolean;
  old?: Percentiles & { frames: number };
  new?: Percentiles & { frames: number };
  rows: Row[];
  order: number[];
  row_count: number;
  cursor: string | number;
  reset: boolean;
  lost: Losses;
  detail?: Detail;
}

export interface Log {
  entries: {
    time_ns: number;
    frame: number | null;
    thread: string;
    kind: string;
    duration_ns: number | null;
    name: string | null;
    value: string | number | null;
  }[];
}
