import { address, select } from "../data/address";
import { showsZones } from "../data/scope";
import { hasFrames } from "../data/session";
import { IconButton } from "./controls";

/** The zone or function that was last clicked, and where to learn more about it. */
export function ChosenName() {
  const name = address.name.value;
  if (!name) return null;
  return (
    <>
      <span class="chip">
        <span title={name}>{name}</span>
        <IconButton icon="close" label="Clear the name" onClick={() => select({ name: null })} />
      </span>
      {(address.tab.value !== "tables" || address.view.value !== "callers") && (
        <button class="link" onClick={() => select({ tab: "tables", view: "callers", find: null, sort: null })}>
          Callers
        </button>
      )}
      {showsZones.value && hasFrames.value && (
        <button class="link" onClick={() => select({ tab: "plots" })}>
          Across frames
        </button>
      )}
    </>
  );
}
