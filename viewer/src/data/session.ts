// The server's state, and the commands that change it.
import { batch, computed, signal } from "@preact/signals";
import { address, select } from "./address";
import { type Params, Refusal, request, sleep } from "./api";
import type { State } from "./replies";

/** Newer pictures than this come too fast to read. */
const POLL_REST_MS = 30;

export const state = signal<State>();
/** Why the server no longer answers. */
export const outage = signal<Error>();

export const isLoaded = computed(() => state.value !== undefined);
export const dataVersion = computed(() => state.value?.data_version);
export const frameCount = computed(() => state.value?.count ?? 0);
export const frameIndex = computed(() => state.value?.frame?.index);
export const budgetNs = computed(() => state.value?.budget_ns ?? undefined);
export const hasFrames = computed(() => frameCount.value > 0);
export const hasTimes = computed(() => Boolean(state.value?.duration_ns));
export const hasOld = computed(() => Boolean(state.value?.old));
export const isGrowing = computed(() => state.value?.source === "growing" && !outage.value);
export const isFollowing = computed(() => isGrowing.value && state.value?.mode === "newest");

export const tabs = computed(() =>
  Object.entries({
    timeline: hasTimes.value && "Timeline",
    flame: "Flame graph",
    tables: "Tables",
    plots: hasTimes.value && "Plots",
    compare: (hasOld.value || hasFrames.value) && "Compare",
  }).filter((entry): entry is [string, string] => entry[1] !== false),
);

export const tab = computed(() => {
  const chosen = tabs.value.find(([key]) => key === address.tab.value)?.[0];
  const expectsFrames = hasFrames.value || state.value?.source === "loading";
  return chosen ?? (hasOld.value ? "compare" : expectsFrames ? "timeline" : "flame");
});

/** The frame that the address names, until the server has found that many. */
let awaitedFrame: number | undefined;
let lastCommand = Promise.resolve<string | undefined>(undefined);

function accept(next: State): void {
  if (next.version < (state.value?.version ?? 0)) return;
  batch(() => {
    state.value = next;
    if (awaitedFrame === undefined) select({ frame: next.mode === "manual" ? next.frame?.index : null });
  });
  if (awaitedFrame !== undefined && (awaitedFrame < next.count || next.source !== "loading")) {
    if (next.mode === "newest" || awaitedFrame !== next.frame?.index) void command("navigator", { go: awaitedFrame });
    awaitedFrame = undefined;
  }
}

export function goToAddressedFrame(): void {
  awaitedFrame = /^\d{1,15}$/.test(address.frame.value ?? "") ? Number(address.frame.value) : undefined;
  if (state.value) accept(state.value);
}

export async function followState(): Promise<void> {
  outage.value = undefined;
  for (let after: number | undefined; ; await sleep(POLL_REST_MS)) {
    try {
      // A browser drops even loopback connections when the network changes, so one failure proves nothing.
      const next = await request<State>("state", { after }).catch(() => request<State>("state", {}));
      after = next.version;
      accept(next);
    } catch (error) {
      outage.value = error as Error;
      return;
    }
  }
}

/** Sends commands one after another, so that quick keys keep their order. Gives the reason for a refusal. */
export function command(route: string, params: Params, onDone?: () => void): Promise<string | undefined> {
  return (lastCommand = lastCommand.then(async () => {
    try {
      const next = outage.value ? undefined : await request<State>(route, params, { method: "POST" });
      if (next) batch(() => (accept(next), onDone?.()));
    } catch (error) {
      if (error instanceof Refusal) return error.message;
    }
  }));
}

/** Goes to another frame, which becomes the selection, and then selects `also`. */
export function move(params: Params, also: Parameters<typeof select>[0] = {}): void {
  void command("navigator", params, () => {
    const showsSums = tab.value === "flame" || tab.value === "tables";
    select({ range: null, time: null, cause: null, ...(showsSums && { scope: "frame" }), ...also });
  });
}

/** Stops following, at the frame that the user sees. The server may be further by now. */
export function hold(index = frameIndex.value): void {
  if (isFollowing.value) void command("navigator", index === undefined ? { do: "pause" } : { go: index });
}

let unansweredMode: State["mode"] | undefined;

export function toggleFollowing(): void {
  const mode = (unansweredMode = (unansweredMode ?? state.value?.mode) === "newest" ? "manual" : "newest");
  void command("navigator", { do: mode === "manual" ? "pause" : "resume" }, () => {
    if (mode === "newest") select({ range: null, strip: null, time: null, cause: null });
  }).then(() => (unansweredMode = unansweredMode === mode ? undefined : unansweredMode));
}
