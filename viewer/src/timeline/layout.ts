// Places everything in a reply, in CSS pixels from the top left of the lanes.
import type { Box, Label, Timeline, Track } from "../data/replies";
import type { Rect } from "../draw/pen";
import { toPx, type Viewport } from "../draw/viewport";
import { joined, within, withoutLibraryCalls } from "./boxes";

export const RULER_PX = 42;
const ROW_PX = 19;
const STATES_PX = 8;
const VALUES_PX = 40;
const PAD_PX = 7;
const LEAST_LANE_PX = 40;
const LEAST_OPENING_PX = 24;

export interface BoxItem extends Rect {
  type: "zones" | "stacks" | "states" | "locks";
  box: Box;
  label: Label;
  track: Track;
}

export type Item =
  | BoxItem
  | (Rect & { type: "message"; message: Timeline["messages"][number] })
  | (Rect & { type: "gap"; gap: Timeline["gaps"][number] })
  | (Rect & { type: "frame"; frame: Timeline["frames"][number] })
  | (Rect & { type: "value"; name: string; timeNs: number; value: number; levelY: number });

export interface Lane {
  name: string;
  track?: Track;
  y: number;
  height: number;
}

export interface Options {
  /** Stacks go in the openings between a track's zones, below them all, or nowhere. */
  stacksOf: (track: Track) => string;
  isFolded: (track: Track) => boolean;
  /** The most rows that each part has needed. Lanes only grow, so that they hold still while data moves by. */
  rowCounts: Map<string, number>;
}

export class Layout {
  readonly items: Item[] = [];
  readonly lanes: Lane[] = [];
  height = RULER_PX;

  constructor(
    readonly reply: Timeline,
    readonly view: Viewport,
    private readonly options: Options,
  ) {
    for (const track of reply.tracks) this.addLane(track.name, () => this.addTrack(track), track);
    for (const values of reply.values) this.addLane(values.name, () => this.addValues(values));
    for (const gap of reply.gaps) {
      const lane = gap.track ? this.laneOf(gap.track) : undefined;
      const { y, height } = lane ?? { y: RULER_PX, height: Math.max(this.height - RULER_PX, LEAST_LANE_PX) };
      const { x, width } = this.across(gap.start_ns, gap.end_ns);
      this.items.push({ type: "gap", gap, x, width: Math.max(width, 4), y, height });
    }
  }

  laneOf(trackId: number): Lane | undefined {
    return this.lanes.find(({ track }) => track?.id === trackId);
  }

  across(startNs: number, endNs: number): { x: number; width: number } {
    const x = toPx(this.view, startNs);
    return { x, width: toPx(this.view, endNs) - x };
  }

  /** The ruler stays put while the lanes scroll under it. A gap yields to what is drawn in it. */
  itemAt(x: number, y: number, scrollY: number): Item | undefined {
    if (y < RULER_PX) return this.frameItems().find((item) => x >= item.x && x < item.x + item.width);
    const inRow = this.items.filter((item) => y + scrollY >= item.y && y + scrollY < item.y + item.height);
    const near = (slackPx: number) => inRow.find((item) => x >= item.x - slackPx && x <= item.x + item.width + slackPx);
    return near(0) ?? near(2);
  }

  frameItems(): Extract<Item, { type: "frame" }>[] {
    return this.reply.frames.map((frame) => ({
      type: "frame",
      frame,
      ...this.across(frame[1], frame[2]),
      y: 20,
      height: ROW_PX - 1,
    }));
  }

  private addLane(name: string, fill: () => void, track?: Track): void {
    const y = this.height;
    this.height += PAD_PX;
    fill();
    this.height = Math.max(this.height + PAD_PX, y + LEAST_LANE_PX);
    this.lanes.push({ name, track, y, height: this.height - y });
  }

  private advance(track: Track, part: string, rowCount: number, rowPx = ROW_PX): void {
    const key = `${track.id} ${part}`;
    const most = Math.max(rowCount, this.options.rowCounts.get(key) ?? 0);
    this.options.rowCounts.set(key, most);
    this.height += most * rowPx;
  }

  /** Gives how many rows have something within the openings. */
  private addRows(track: Track, type: BoxItem["type"], rows: Box[][], openings = [[-Infinity, Infinity]]): number {
    const height = type === "states" ? STATES_PX - 2 : ROW_PX - 1;
    let rowCount = 0;
    rows.forEach((row, depth) => {
      for (const box of joined(row, this.view)) {
        const label = this.reply.labels[box[2]] ?? { name: "" };
        for (const [fromNs = 0, toNs = 0] of openings) {
          if (box[1] < fromNs || box[0] > toNs) continue;
          const part = within(box, fromNs, toNs);
          const place = this.across(part[0], part[1]);
          if (type === "stacks" && place.width < 1) continue;
          this.items.push({
            type,
            box: part,
            label,
            track,
            ...place,
            y: this.height + depth * ROW_PX,
            height,
          });
          rowCount = depth + 1;
        }
      }
    });
    return rowCount;
  }

  /** Stacks are cut to the reply even without zones, since samples outside it were not read. */
  private openingsIn(zones: Box[]): number[][] {
    return [...zones, undefined]
      .map((zone, i) => [zones[i - 1]?.[1] ?? this.reply.start_ns, zone?.[0] ?? this.reply.end_ns])
      .filter(([startNs = 0, endNs = 0]) => this.across(startNs, endNs).width >= LEAST_OPENING_PX);
  }

  private addTrack(track: Track): void {
    this.advance(track, "states", this.addRows(track, "states", [track.states]), STATES_PX);
    if (this.options.isFolded(track)) {
      this.height += ROW_PX * this.addRows(track, "zones", track.zones.slice(0, 1));
      return;
    }
    this.advance(track, "locks", this.addRows(track, "locks", [track.locks]));
    const stacks = this.options.stacksOf(track);
    const zoneRows = this.addRows(track, "zones", track.zones);
    const fillers =
      stacks !== "between" ? [] : zoneRows ? withoutLibraryCalls(track.stacks, this.reply.labels) : track.stacks;
    const between = this.addRows(track, "stacks", fillers, this.openingsIn(track.zones[0] ?? []));
    this.advance(track, `zones ${stacks}`, Math.max(zoneRows, between));
    if (stacks === "all")
      this.advance(track, "stacks", this.addRows(track, "stacks", track.stacks, this.openingsIn([])));

    const messages = this.reply.messages.filter((message) => message.track === track.id);
    messages.forEach((message, i) => {
      const place = this.across(message.time_ns, messages[i + 1]?.time_ns ?? this.view.end);
      const width = Math.min(place.width, 16 + 7 * message.text.length);
      this.items.push({ type: "message", message, x: place.x - 3, width, y: this.height, height: ROW_PX });
    });
    this.advance(track, "messages", Math.sign(messages.length));
  }

  private addValues({ name, points }: Timeline["values"][number]): void {
    const values = points.map(([, value]) => value);
    const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
    const [y, height] = [this.height, VALUES_PX - 2 * PAD_PX];
    points.forEach(([timeNs, value], i) => {
      const levelY = y + height * (1 - (value - least) / (most - least || 1));
      this.items.push({
        type: "value",
        name,
        timeNs,
        value,
        levelY,
        y,
        height,
        ...this.across(timeNs, points[i + 1]?.[0] ?? this.view.end),
      });
    });
  }
}
