import { signal } from "@preact/signals";
import type { ComponentChild, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { MOST_COLUMNS } from "../data/api";
import { hideTip, showTip } from "../ui/Tooltip";
import { Pen, type Rect } from "./pen";
import { theme } from "./theme";
import type { Motion } from "./viewport";

export interface Point {
  x: number;
  y: number;
}

const DRAG_AFTER_PX = 4;

const pixelRatio = signal(0);
(function watchPixelRatio() {
  pixelRatio.value = devicePixelRatio;
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", watchPixelRatio, { once: true });
})();

export function holds(rect: Rect, { x, y }: Point): boolean {
  return x >= rect.x && x <= rect.x + rect.width && y >= rect.y && y <= rect.y + rect.height;
}

/** A reference for an element that is always rendered, and the size of its content. */
export function useSize(): [RefObject<HTMLDivElement | null>, number, number] {
  const ref = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, Math.min(Math.floor(size.width), MOST_COLUMNS), Math.floor(size.height)];
}

interface Props<Item> {
  label: string;
  width: number;
  height: number;
  paint: (pen: Pen, hovered: Item | undefined) => void;
  itemAt: (point: Point) => Item | undefined;
  describe: (item: Item) => ComponentChild;
  onClick?: (item: Item | undefined) => void;
  onDoubleClick?: (item: Item | undefined) => void;
  onDrag?: (drag: { from: Point; last: Point; to: Point; isDone: boolean }) => void;
  onWheel?: (motion: Motion) => void;
  onPoint?: (point: Point | undefined) => void;
}

/** A canvas of items under a pointer. It paints after each render, at most once for each picture on the screen. */
export function Canvas<Item>({ width, height, ...props }: Props<Item>) {
  const ref = useRef<HTMLCanvasElement>(null);
  const press = useRef<{ from: Point; last?: Point }>(undefined);
  const [pointer, setPointer] = useState<Point & { event: MouseEvent }>();
  const hovered = pointer && props.itemAt(pointer);
  const [scale, colors] = [pixelRatio.value, theme.value];
  const pointOf = (event: MouseEvent): Point => ({ x: event.offsetX, y: event.offsetY });

  useLayoutEffect(() => {
    const request = requestAnimationFrame(() => {
      const context = ref.current?.getContext("2d");
      if (!context || !width) return;
      const size = { width: Math.round(width * scale), height: Math.round(height * scale) };
      if (context.canvas.width !== size.width || context.canvas.height !== size.height)
        Object.assign(context.canvas, size);
      props.paint(new Pen(context, colors, width, height, scale), hovered);
    });
    if (pointer && hovered) showTip(pointer.event, props.describe(hovered));
    return () => {
      cancelAnimationFrame(request);
      if (hovered) hideTip();
    };
  });

  const drag = (event: PointerEvent, isDone: boolean): boolean => {
    const [held, to] = [press.current, pointOf(event)];
    if (!held || !props.onDrag) return false;
    if (!held.last && Math.hypot(to.x - held.from.x, to.y - held.from.y) < DRAG_AFTER_PX) return false;
    props.onDrag({ from: held.from, last: held.last ?? held.from, to, isDone });
    held.last = to;
    return true;
  };

  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    const pxPerUnit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [dx, dy] = [event.deltaX * pxPerUnit, event.deltaY * pxPerUnit];
    // A pinch on a touchpad comes as small turns of the wheel with Ctrl.
    const rate = event.ctrlKey && Math.abs(dy) < 50 ? 0.01 : 0.002;
    const isPan = event.shiftKey || Math.abs(dx) > Math.abs(dy);
    props.onWheel?.(isPan ? { pan: (dx || dy) / width } : { zoom: Math.exp(dy * rate), anchor: event.offsetX / width });
  };

  return (
    <canvas
      ref={ref}
      role="img"
      aria-label={props.label}
      style={{ width: `${width}px`, height: `${height}px`, cursor: hovered && props.onClick ? "pointer" : "" }}
      onPointerDown={(event) => {
        if (event.button) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        press.current = { from: pointOf(event) };
      }}
      onPointerMove={(event) => {
        setPointer(drag(event, false) ? undefined : { ...pointOf(event), event });
        props.onPoint?.(pointOf(event));
      }}
      onPointerUp={(event) => {
        if (press.current && !drag(event, true)) props.onClick?.(props.itemAt(pointOf(event)));
        press.current = undefined;
      }}
      onPointerCancel={() => (press.current = undefined)}
      onPointerLeave={() => {
        setPointer(undefined);
        props.onPoint?.(undefined);
      }}
      onDblClick={(event) => props.onDoubleClick?.(props.itemAt(pointOf(event)))}
      onWheel={props.onWheel && onWheel}
    />
  );
}
