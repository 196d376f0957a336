import { shortName } from "../ui/format";
import type { Theme } from "./theme";

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface TextStyle {
  color?: string;
  align?: CanvasTextAlign;
  maxWidth?: number;
}

const TEXT_PAD_PX = 5;
const LEAST_TEXT_PX = 22;
const HATCH_PX = 7;

/** Draws in CSS pixels, with every edge on a device pixel. */
export class Pen {
  constructor(
    readonly context: CanvasRenderingContext2D,
    readonly theme: Theme,
    readonly width: number,
    readonly height: number,
    private readonly scale: number,
  ) {
    context.resetTransform();
    context.clearRect(0, 0, context.canvas.width, context.canvas.height);
    context.scale(scale, scale);
    context.font = `11px ${theme.font}`;
    context.textBaseline = "middle";
  }

  /** Cut to the canvas, since a deep zoom gives coordinates that the rasterizer cannot hold. */
  private snapped({ x, y, width, height }: Rect): [number, number, number, number] {
    const snap = (px: number) => Math.round(px * this.scale) / this.scale;
    const left = snap(Math.max(x, -4));
    const right = snap(Math.min(x + width, this.width + 4));
    const hair = 1 / this.scale;
    return [left, snap(y), Math.max(right - left, hair), Math.max(snap(y + height) - snap(y), hair)];
  }

  fill(rect: Rect, color: string, alpha = 1, radius = 0): void {
    const { context } = this;
    const { globalAlpha } = context;
    if (alpha < 1) context.globalAlpha *= alpha;
    context.fillStyle = color;
    if (radius && rect.width > 3 * radius) {
      context.beginPath();
      context.roundRect(...this.snapped(rect), radius);
      context.fill();
    } else {
      context.fillRect(...this.snapped(rect));
    }
    if (alpha < 1) context.globalAlpha = globalAlpha;
  }

  outline(rect: Rect, color: string): void {
    const [x, y, width, height] = this.snapped(rect);
    Object.assign(this.context, { strokeStyle: color, lineWidth: 1 });
    this.context.beginPath();
    this.context.roundRect(x + 0.5, y + 0.5, Math.max(width - 1, 1), height - 1, 2);
    this.context.stroke();
  }

  /** A dashed line along the longer side. */
  dashes(rect: Rect, color: string): void {
    const isLevel = rect.width > rect.height;
    for (let at = 0; at < Math.max(rect.width, rect.height); at += 7)
      this.fill(isLevel ? { ...rect, x: rect.x + at, width: 4 } : { ...rect, y: rect.y + at, height: 4 }, color);
  }

  hatch(rect: Rect, color: string): void {
    const { context } = this;
    const [x, y, width, height] = this.snapped(rect);
    this.fill(rect, color, width < HATCH_PX ? 0.6 : 0.1);
    context.save();
    context.beginPath();
    context.rect(x, y, width, height);
    context.clip();
    context.beginPath();
    for (let at = x - height; at < x + width; at += HATCH_PX) {
      context.moveTo(at, y + height);
      context.lineTo(at + height, y);
    }
    Object.assign(context, { strokeStyle: color, lineWidth: 1, globalAlpha: 0.4 });
    context.stroke();
    context.restore();
  }

  dot(x: number, y: number, radius: number, color: string): void {
    this.context.fillStyle = color;
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fill();
  }

  /** Shortens the text to fit, and returns the width that it took. */
  text(
    text: string,
    x: number,
    y: number,
    { color = "text", align = "left", maxWidth = Infinity }: TextStyle = {},
  ): number {
    const { context } = this;
    // A Java name loses its package first.
    const unqualified = /^[a-z0-9_.]+\.([A-Z]\S*)$/.exec(text)?.[1];
    if (unqualified && context.measureText(text).width > maxWidth) text = unqualified;
    let shown = text.slice(0, Math.min(text.length, maxWidth / 2));
    let width = context.measureText(shown).width;
    for (let length = shown.length; width > maxWidth; width = context.measureText(shown).width) {
      length = Math.min(length - 1, Math.floor((length * maxWidth) / width));
      if (length < 2) return 0;
      shown = `${text.slice(0, length)}…`;
    }
    context.textAlign = align;
    context.fillStyle = this.theme.color(color);
    context.fillText(shown, x, y);
    return width;
  }

  /** A box with a name, and as many of the details as fit. The text stays in view while any of the box does. */
  box(rect: Rect, fill: string, name: string, details?: () => string[], color = "text"): void {
    this.fill({ ...rect, width: rect.width > 3 ? rect.width - 1 : rect.width }, fill, 1, 2);
    let x = Math.max(rect.x, 0) + TEXT_PAD_PX;
    const right = Math.min(rect.x + rect.width, this.width) - TEXT_PAD_PX;
    const y = rect.y + rect.height / 2 + 0.5;
    if (right - x < LEAST_TEXT_PX) return;
    x += this.text(shortName(name), x, y, { color, maxWidth: right - x });
    for (const detail of details?.() ?? []) {
      x += 8;
      if (x + this.context.measureText(detail).width > right) break;
      x += this.text(detail, x, y, { color: "detail" });
    }
  }
}
