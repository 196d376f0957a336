import { useState } from "preact/hooks";
import { address, select, zoomNs } from "../data/address";
import type { Timeline as Reply } from "../data/replies";
import { seriesNames } from "../data/scope";
import { ChosenName } from "../ui/ChosenName";
import { Kind, Search, Segments } from "../ui/controls";
import { counted, duration } from "../ui/format";
import { ThreadChoice, Toolbar } from "../ui/Toolbar";
import { goToLongestMatch, isSearched, zoomTo } from "./view";

function Matches({ reply }: { reply: Reply }) {
  const [failure, setFailure] = useState<string>();
  const { count = 0, total_ns = 0 } = reply.found ?? {};
  const matches = count ? `${counted(count, "match", "matches")}, ${duration(total_ns)}` : "None in view";
  return (
    <>
      <span class="muted">{isSearched(reply) ? matches : "Zoom in to search"}</span>
      {failure ? (
        <span class="muted">{failure}</span>
      ) : (
        <button
          class="link"
          onClick={() => void goToLongestMatch().then(setFailure, (error: Error) => setFailure(error.message))}
        >
          Longest anywhere
        </button>
      )}
    </>
  );
}

export function Controls({ reply }: { reply: Reply | undefined }) {
  const found = reply?.found;
  return (
    <Toolbar>
      <Search onEnter={() => found?.count && zoomTo({ start: found.start_ns, end: found.end_ns })} />
      {reply && address.find.value && <Matches key={address.find.value} reply={reply} />}
      <ChosenName />
      <span class="spacer" />
      {zoomNs.value && (
        <button title="Fit (F)" onClick={() => select({ time: null })}>
          Fit
        </button>
      )}
      <ThreadChoice />
      {seriesNames.value.includes("zones") &&
        seriesNames.value.some((name) => name === "samples" || name === "waits") && (
          <Segments
            label="Sampled stacks"
            value={address.stacks.value ?? ""}
            options={[
              ["", "Stacks between zones"],
              ["all", "All"],
              ["none", "None"],
            ]}
            onChange={(stacks) => select({ stacks })}
          />
        )}
    </Toolbar>
  );
}

export function Legend({ reply }: { reply: Reply }) {
  const states = new Set(reply.tracks.flatMap((track) => track.states.map((box) => reply.labels[box[2]]?.name ?? "")));
  const omitted = reply.omitted
    .filter((part) => part !== "find")
    .map((part) => part.replace("notes", "values and messages"));
  const notes = [
    reply.pending && "Filling in zones…",
    omitted.length > 0 && `Zoom in to see ${omitted.join(" and ")}.`,
    reply.more_tracks > 0 && `${counted(reply.more_tracks, "more thread")} can be chosen above.`,
  ];
  return (
    <footer>
      {[...states].sort().map((kind) => (
        <Kind key={kind} kind={kind} />
      ))}
      <span class="spacer" />
      {notes.filter(Boolean).join(" ") || "Wheel or W and S to zoom, drag or A and D to pan"}
    </footer>
  );
}
