import { createRef } from "preact";
import { select } from "../data/address";
import { move, tab, toggleFollowing } from "../data/session";
import type { Motion } from "../draw/viewport";
import { moveTimeline } from "../timeline/view";
import { IconButton } from "./controls";

const dialog = createRef<HTMLDialogElement>();

export function toggleKeys(): void {
  if (dialog.current?.open) dialog.current.close();
  else dialog.current?.showModal();
}

const KEYS: [keys: string[], meaning: string, act: () => void][] = [
  [["Space"], "Pause, or follow the newest frame", toggleFollowing],
  [["H", "←"], "Previous frame", () => move({ do: "previous" })],
  [["L", "→"], "Next frame", () => move({ do: "next" })],
  [["1"], "Worst frame", () => move({ do: "worst" })],
  [["P"], "Previous spike", () => move({ do: "previous-spike" })],
  [["N"], "Next spike", () => move({ do: "next-spike" })],
  [["F"], "Fit the frame or range", () => select({ time: null })],
  [["/"], "Search", () => document.querySelector<HTMLElement>("[type=search]")?.focus()],
  [
    ["Esc"],
    "Clear the selection",
    () => select({ range: null, time: null, cause: null, find: null, name: null, root: null }),
  ],
  [["?"], "List the keys", toggleKeys],
];
const KEY_NAMES: Partial<Record<string, string>> = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

const GESTURES = [
  [["W", "S"], "Zoom the timeline in and out"],
  [["A", "D"], "Pan it"],
  [["Wheel"], "Zoom the timeline or the strip; with Shift, pan"],
  [["Drag"], "Select frames in the strip; pan the timeline"],
  [["Double click"], "Zoom to a box; show the whole strip"],
] as const;

/** By their place on the keyboard, whatever its layout. Each gives the motion of so many seconds. */
const HELD_KEYS: Partial<Record<string, (seconds: number) => Motion>> = {
  KeyW: (seconds) => ({ zoom: 30 ** -seconds }),
  KeyS: (seconds) => ({ zoom: 30 ** seconds }),
  KeyA: (seconds) => ({ pan: -seconds }),
  KeyD: (seconds) => ({ pan: seconds }),
};
const TAP_SECONDS = 0.05;
const held = new Map<string, number>();

function glide(code: string, motionOf: (seconds: number) => Motion, seconds: number): void {
  const startMs = performance.now();
  moveTimeline(motionOf(seconds));
  held.set(
    code,
    requestAnimationFrame(() => glide(code, motionOf, Math.min(TAP_SECONDS, (performance.now() - startMs) / 1000))),
  );
}

function release(code: string): void {
  cancelAnimationFrame(held.get(code) ?? 0);
  held.delete(code);
}

function onKeyDown(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const name = KEY_NAMES[event.key] ?? event.key.toUpperCase();
  const target = event.target as HTMLElement;
  if (target.matches("input, select")) {
    if (name === "Esc") target.blur();
    return;
  }
  if (document.querySelector("dialog[open]") && name !== "?") return;
  const act = KEYS.find(([keys]) => keys.includes(name))?.[2];
  const motionOf = HELD_KEYS[event.code];
  if (act) {
    event.preventDefault();
    act();
  } else if (motionOf && tab.value === "timeline" && !held.has(event.code)) {
    glide(event.code, motionOf, TAP_SECONDS);
  }
}

export function listenToKeys(): void {
  addEventListener("keydown", onKeyDown);
  addEventListener("keyup", (event) => release(event.code));
  addEventListener("blur", () => [...held.keys()].forEach(release));
}

export function KeyList() {
  return (
    <dialog ref={dialog} aria-label="Keys">
      <header>
        <h2>Keys</h2>
        <IconButton icon="close" label="Close" onClick={toggleKeys} />
      </header>
      <dl class="keys">
        {[...KEYS, ...GESTURES].map(([keys, meaning]) => (
          <>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </>
        ))}
      </dl>
    </dialog>
  );
}
