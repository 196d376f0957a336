import { useLayoutEffect, useRef } from "preact/hooks";
import { Refusal } from "../data/api";
import {
  command,
  followState,
  hasFrames,
  hasTimes,
  hold,
  isGrowing,
  move,
  outage,
  state,
  toggleFollowing,
} from "../data/session";
import { isDark } from "../draw/theme";
import { Icon, IconButton } from "../ui/controls";
import { baseName, fileNames, number } from "../ui/format";
import { toggleKeys } from "../ui/keys";
import { Settings } from "./Settings";

function Transport() {
  const { frame, count = 0, mode } = state.value ?? {};
  const isNewest = mode === "newest";
  return (
    <fieldset class="transport" disabled={Boolean(outage.value)}>
      <IconButton icon="previous" label="Previous frame (H)" onClick={() => move({ do: "previous" })} />
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const input = event.currentTarget.elements[0] as HTMLInputElement;
          move({ go: input.value });
          input.blur();
        }}
      >
        <FrameField index={frame?.index} digits={String(count).length} />
        <span class="muted">of {number(count)}</span>
      </form>
      <IconButton icon="next" label="Next frame (L)" onClick={() => move({ do: "next" })} />
      <hr />
      <IconButton icon="previousSpike" label="Previous spike (P)" onClick={() => move({ do: "previous-spike" })} />
      <button title="Worst frame (1)" onClick={() => move({ do: "worst" })}>
        Worst
      </button>
      <IconButton icon="nextSpike" label="Next spike (N)" onClick={() => move({ do: "next-spike" })} />
      {isGrowing.value && (
        <>
          <hr />
          <button class="follow" title="Pause, or follow the newest frame (Space)" onClick={toggleFollowing}>
            <Icon name={isNewest ? "pause" : "play"} /> {isNewest ? "Pause" : "Follow"}
          </button>
        </>
      )}
    </fieldset>
  );
}

/** Written only when the frame changes, so that new data does not undo what is being typed. */
function FrameField({ index, digits }: { index: number | undefined; digits: number }) {
  const ref = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (ref.current) ref.current.value = String(index ?? "");
  }, [index]);
  return (
    <input
      ref={ref}
      aria-label="Frame"
      inputMode="numeric"
      pattern="\d{1,15}"
      required
      style={{ width: `${digits + 3}ch` }}
      onFocus={() => hold()}
    />
  );
}

function Recording() {
  const { recording, source } = state.value ?? {};
  const isPaused = recording === "paused";
  if (outage.value) return null;
  if (!recording) return source === "growing" || source === "loading" ? <span class="lamp">{source}</span> : null;
  return (
    <>
      <span class={isPaused ? "lamp" : "lamp on"}>{isPaused ? "not recording" : "recording"}</span>
      <button onClick={() => void command("recording", { do: isPaused ? "resume" : "pause" })}>
        {isPaused ? "Resume recording" : "Pause recording"}
      </button>
    </>
  );
}

export function Header() {
  const { title, file = "", old } = state.value ?? {};
  const name = old ? fileNames(old.file, file).join(" → ") : (title ?? "") || baseName(file);
  useLayoutEffect(() => void (document.title = name ? `${name} · judder` : "judder"), [name]);
  return (
    <header class="top">
      <div class="brand">
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <path d="M0 10h3v5H0zM4.3 9h3v6h-3zM13 10h3v5h-3z" />
          <path d="M8.7 1h3v14h-3z" />
        </svg>
        <b>judder</b>
        <h1 title={file}>{name}</h1>
      </div>
      {hasFrames.value ? <Transport /> : <span />}
      <div class="tools">
        <Recording />
        {hasTimes.value && <Settings />}
        <IconButton icon="theme" label="Light or dark" onClick={() => (isDark.value = !isDark.value)} />
        <IconButton icon="keys" label="Keys (?)" onClick={toggleKeys} />
      </div>
    </header>
  );
}

export function Notice() {
  const { source, error } = state.value ?? {};
  if (outage.value instanceof Refusal) return <p role="alert">The server refused: {outage.value.message}.</p>;
  if (outage.value)
    return (
      <p role="alert">
        judder has gone away. What is shown stays, but nothing more can be loaded.
        <button onClick={() => void followState()}>Try again</button>
      </p>
    );
  const text =
    error ?? (source === "cut" && "The recorder has gone away. The capture is shown up to where it was cut.");
  return text ? <p role="alert">{text}</p> : null;
}
