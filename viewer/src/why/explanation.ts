import { computed } from "@preact/signals";
import { address } from "../data/address";
import { Query } from "../data/query";
import type { Culprit, Why } from "../data/replies";
import { frameIndex } from "../data/session";

export const AFTER_TIMELINE = { restMs: 1000, delayMs: 60 };

/** Why the current frame took as long as it did. */
export const explanation = new Query<Why>("why", AFTER_TIMELINE);

/** What was behind a cause, and behind that. */
export const chain = ({ behind }: Culprit): Culprit[] => (behind ? [behind, ...chain(behind)] : []);

export interface Culprits {
  /** A cause, and what was behind it on other threads. */
  all: Culprit[];
  place: { track: number; time_ns: number } | null | undefined;
}

/** The cause that the user clicked. */
export const pointedOut = computed((): Culprits | undefined => {
  const { spikes: [spike] = [], places } = explanation.reply.value ?? {};
  const position = Number(address.cause.value);
  const cause = spike?.frame === frameIndex.value ? spike?.causes[position] : undefined;
  return cause && { all: [cause, ...chain(cause)], place: places?.[position] };
});
