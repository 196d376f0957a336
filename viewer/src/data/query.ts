import { batch, effect, signal, untracked } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { encode, type Params, Refusal, request } from "./api";
import { dataVersion, isFollowing, isGrowing, outage } from "./session";

/** While the user keeps moving, a late answer is better than none. Once they stop, it is only in the way. */
const ABANDON_AFTER_MS = 80;
const RETRY_MS = 100;

export type Load<T> = (params: Params, signal: AbortSignal) => Promise<T>;

interface Options<T> {
  /** The least pause before new data makes it ask the same again. */
  restMs?: number;
  /** How long a new question must stand before it is asked, which lets the main picture come first. */
  delayMs?: number;
  /** For a reply that the server is still filling in. */
  askAgainInMs?: (reply: T) => number | false;
}

interface Wish {
  params: Params;
  key: string;
  version: number | undefined;
  askAtMs: number;
}

/** One view's data. It has at most one request in flight, and outlives the view, so that nothing shown is lost. */
export class Query<T> {
  readonly reply = signal<T>();
  readonly error = signal<string>();
  /** The reply is to another question than the latest. */
  readonly isStale = signal(false);

  private readonly load: Load<T>;
  private wish?: Wish;
  private answered?: Wish;
  private flight?: { wish: Wish; controller: AbortController };
  private timer?: number;
  private restUntilMs = 0;

  constructor(
    source: string | Load<T>,
    private readonly options: Options<T> = {},
  ) {
    this.load = typeof source === "string" ? (params, signal) => request(source, params, { signal }) : source;
  }

  /** A hook that keeps the reply up to date. Without parameters nothing is asked. */
  use(params: Params | undefined): T | undefined {
    const key = params && encode(params);
    useLayoutEffect(() => {
      if (!params || key === undefined) return;
      const askAtMs = performance.now() + (this.options.delayMs ?? 0);
      const stop = effect(() => {
        this.wish = outage.value ? undefined : { params, key, askAtMs, version: dataVersion.value };
        untracked(() => this.proceed());
      });
      return () => {
        stop();
        this.wish = undefined;
        this.proceed();
      };
    }, [key]);
    return this.reply.value;
  }

  private proceed(): void {
    const { wish, answered, flight } = this;
    clearTimeout(this.timer);
    this.isStale.value = wish !== undefined && wish.key !== answered?.key;
    if (flight) {
      if (flight.wish.key !== wish?.key && !isFollowing.value)
        this.timer = setTimeout(() => flight.controller.abort(), ABANDON_AFTER_MS);
    } else if (wish && wish.key !== answered?.key) {
      const delayMs = wish.askAtMs - performance.now();
      if (delayMs > 0) this.timer = setTimeout(() => void this.ask(wish), delayMs);
      else void this.ask(wish);
    } else if (wish && wish.version !== answered?.version) {
      this.timer = setTimeout(() => void this.ask(wish), this.restUntilMs - performance.now());
    }
  }

  private async ask(wish: Wish): Promise<void> {
    const { controller } = (this.flight = { wish, controller: new AbortController() });
    const startMs = performance.now();
    const outcome = await this.load(wish.params, controller.signal).then(
      (reply) => ({ reply, error: undefined }),
      (error: unknown) => ({ reply: undefined, error }),
    );
    const isRefused = outcome.error instanceof Refusal;
    const againMs = (outcome.reply ? this.options.askAgainInMs?.(outcome.reply) : !isRefused && RETRY_MS) || 0;
    // Resting for as long as it took leaves half of the server's time to the user.
    const restMs = Math.max(this.options.restMs ?? 0, performance.now() - startMs);
    this.restUntilMs = performance.now() + (isGrowing.value && outcome.reply ? restMs : againMs);
    this.flight = undefined;
    if (!controller.signal.aborted) this.answered = againMs ? { ...wish, version: undefined } : wish;
    batch(() => {
      if (outcome.reply || isRefused) {
        this.reply.value = outcome.reply;
        this.error.value = (outcome.error as Refusal | undefined)?.message;
      }
      this.proceed();
    });
  }
}
