import type { ComponentChildren } from "preact";
import { address, select } from "../data/address";
import { type Params, urlOf } from "../data/api";
import type { Query } from "../data/query";
import { kindName } from "./format";

const ICONS = {
  previous: "M10 3.5 5.5 8l4.5 4.5",
  next: "M6 3.5 10.5 8 6 12.5",
  previousSpike: "M6 5 3 8l3 3M9 13h1l1.5-10L13 13h1",
  nextSpike: "m10 5 3 3-3 3M2 13h1L4.5 3 6 13h1",
  pause: "M5.5 3.5v9m5-9v9",
  play: "M5 3.2v9.6L12.5 8z",
  theme: "M8 2a6 6 0 1 0 6 6.6A4.6 4.6 0 0 1 8 2z",
  keys: "M5.8 5.8A2.2 2.2 0 1 1 8.9 7.8C8.3 8.1 8 8.5 8 9.3M8 12.3v.1",
  close: "m4.5 4.5 7 7m0-7-7 7",
  download: "M8 2.5V10M5 7.5l3 3 3-3M3 13.5h10",
  settings: "M2.5 5h11m-11 6h11M6 3v4m4 2v4",
};

export function Icon({ name }: { name: keyof typeof ICONS }) {
  return (
    <svg viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

export function IconButton(props: { icon: keyof typeof ICONS; label: string; onClick: () => void }) {
  return (
    <button type="button" class="icon" title={props.label} aria-label={props.label} onClick={props.onClick}>
      <Icon name={props.icon} />
    </button>
  );
}

interface ChoiceProps {
  label: string;
  value: string | undefined;
  options: [value: string, text: string][];
  onChange: (value: string) => void;
}

export function Segments({ label, value, options, onChange }: ChoiceProps) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([key, text]) => (
        <button key={key} aria-pressed={key === value} onClick={() => onChange(key)}>
          {text}
        </button>
      ))}
    </div>
  );
}

export function Menu({ label, value, options, onChange }: ChoiceProps) {
  return (
    <select
      aria-label={label}
      title={label}
      value={value ?? ""}
      onChange={({ currentTarget }) => {
        onChange(currentTarget.value);
        currentTarget.blur(); // hands the keys back to the page
      }}
    >
      {options.map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Search({ onEnter }: { onEnter?: () => void }) {
  return (
    <input
      type="search"
      aria-label="Search"
      placeholder="Search  /"
      spellcheck={false}
      value={address.find.value ?? ""}
      onInput={(event) => select({ find: event.currentTarget.value })}
      onKeyDown={(event) => {
        if (event.key !== "Enter") return;
        onEnter?.();
        event.currentTarget.blur();
      }}
    />
  );
}

export function Download({ route, params }: { route: string; params: Params }) {
  return (
    <a class="button" href={urlOf(route, { ...params, limit: null, format: "csv" })} download={`${route}.csv`}>
      <Icon name="download" /> CSV
    </a>
  );
}

/** The colour of a kind of cause, state or message, for the style sheet to use. */
export const tint = (kind: string) => ({ "--tint": `var(--${kind}, var(--unknown))` });

export function Kind({ kind }: { kind: string }) {
  return (
    <span class="kind" style={tint(kind)}>
      {kindName(kind)}
    </span>
  );
}

/** What stands in for a view while it loads, when it was refused and when it has nothing to show. */
export function Status({
  query,
  children,
}: {
  query: Pick<Query<unknown>, "error" | "isStale">;
  children?: ComponentChildren;
}) {
  if (query.isStale.value) return <div class="progress" role="progressbar" aria-label="Loading" />;
  const text = query.error.value ?? children;
  return text ? <p class="empty">{text}</p> : null;
}
