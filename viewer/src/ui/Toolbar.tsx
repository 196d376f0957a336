import type { ComponentChildren } from "preact";
import { address, select } from "../data/address";
import { info, scope, scopes, seriesNames } from "../data/scope";
import { outage } from "../data/session";
import { Menu, Segments } from "./controls";

/** Without a server the controls are off, so that they keep describing what is shown. */
export function Toolbar({ children }: { children: ComponentChildren }) {
  return (
    <fieldset class="toolbar" disabled={Boolean(outage.value)}>
      {children}
    </fieldset>
  );
}

export function ScopeChoice() {
  if (scopes.value.length < 2) return null;
  return (
    <Segments
      label="Selection"
      value={scope.value?.key}
      options={scopes.value.map(({ key, label }) => [key, label])}
      onChange={(key) => key !== "range" && select({ scope: key === "all" ? null : key, range: null })}
    />
  );
}

export function ThreadChoice() {
  const { threads = [], tracks = [] } = info.reply.value ?? {};
  const counts = new Map<string, number>();
  for (const { name } of [...threads, ...tracks]) counts.set(name, (counts.get(name) ?? 0) + 1);
  const namesakes = threads.filter(({ name, tid }) => tid !== null && counts.get(name) !== 1);
  if (threads.length + tracks.length < 2) return null;
  return (
    <Menu
      label="Thread"
      value={address.thread.value}
      options={[
        ["", "All threads"],
        ...[...counts.keys()].map((name): [string, string] => [name, name]),
        ...namesakes.map(({ name, tid }): [string, string] => [String(tid), `${name} (${tid})`]),
      ]}
      onChange={(thread) => select({ thread })}
    />
  );
}

/** `shown` is the series of the reply, which is the server's choice until the user makes one. */
export function SeriesChoice({ shown }: { shown: string | undefined }) {
  const series = address.of.value ?? shown;
  return (
    <>
      <Menu
        label="Series"
        value={series}
        options={seriesNames.value.map((name) => [name, name])}
        onChange={(of) => select({ of, root: null, sort: null, reverse: null })}
      />
      {series && series !== "zones" && (
        <button
          aria-pressed={Boolean(address.fold.value)}
          onClick={() => select({ fold: address.fold.value ? null : 1 })}
        >
          Fold libraries
        </button>
      )}
    </>
  );
}
