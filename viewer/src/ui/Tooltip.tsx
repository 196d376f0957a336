import { signal } from "@preact/signals";
import type { ComponentChild } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { clamp } from "../draw/viewport";

const OFFSET_PX = 14;
const tip = signal<{ x: number; y: number; content: ComponentChild }>();

export function showTip(at: { clientX: number; clientY: number }, content: ComponentChild): void {
  tip.value = { x: at.clientX, y: at.clientY, content };
}

export function hideTip(): void {
  tip.value = undefined;
}

export function Tooltip() {
  const ref = useRef<HTMLDivElement>(null);
  const shown = tip.value;
  useLayoutEffect(() => {
    if (!ref.current || !shown) return;
    const { offsetWidth, offsetHeight, style } = ref.current;
    const fitsBelow = shown.y + OFFSET_PX + offsetHeight < innerHeight;
    const x = clamp(shown.x + OFFSET_PX, 0, innerWidth - offsetWidth - OFFSET_PX);
    const y = fitsBelow ? shown.y + OFFSET_PX : Math.max(0, shown.y - OFFSET_PX - offsetHeight);
    style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
  });
  return shown ? (
    <div ref={ref} role="tooltip">
      {shown.content}
    </div>
  ) : null;
}

/** Facts without a value are left out. */
export function Tip(props: { title: ComponentChild; facts?: Record<string, ComponentChild>; note?: ComponentChild }) {
  return (
    <>
      <strong>{props.title}</strong>
      <dl>
        {Object.entries(props.facts ?? {}).map(([name, value]) =>
          value ? (
            <>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </>
          ) : null,
        )}
      </dl>
      {props.note && <p>{props.note}</p>}
    </>
  );
}
