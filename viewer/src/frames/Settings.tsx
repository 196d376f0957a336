import { useState } from "preact/hooks";
import { select } from "../data/address";
import type { Params } from "../data/api";
import { info } from "../data/scope";
import { command, outage, state } from "../data/session";
import { Icon, IconButton } from "../ui/controls";
import { counted } from "../ui/format";

const LOOP_OPTIONS = ["frame-source", "frame-name", "frame-thread"];

function SettingsForm({ close }: { close: () => void }) {
  const [settings] = useState(state.peek()?.settings ?? {});
  const [loops] = useState(info.reply.peek()?.loops ?? []);
  const loopOptions = loops.map(({ source, name, thread }): Params => ({
    "frame-source": source,
    "frame-name": name,
    "frame-thread": thread,
  }));
  const [source, setSource] = useState(() => {
    if (["frame-zone", "frame-depth", "lockstep"].some((key) => key in settings)) return "zones";
    if (!LOOP_OPTIONS.some((key) => key in settings)) return "default";
    const position = loopOptions.findIndex((loop) =>
      LOOP_OPTIONS.every((key) => (loop[key] ?? undefined) === settings[key]),
    );
    return position < 0 ? "given" : String(position);
  });
  const [hasGiven] = useState(source === "given");
  const [error, setError] = useState<string>();

  const apply = async (form: HTMLFormElement) => {
    const typed = [...new FormData(form)].map(([key, value]) => [key, (value as string).trim() || null]);
    const params: Params = {
      ...(source === "given" ? settings : loopOptions[Number(source)]),
      ...(Object.fromEntries(typed) as Params),
    };
    if (source === "zones" && !params["frame-zone"]) params["frame-depth"] ??= 1;
    const refusal = await command("settings", { ...params, lockstep: Boolean(params.lockstep) }, () => {
      select({ range: null, strip: null, time: null, cause: null });
    });
    if (refusal) setError(refusal);
    else close();
  };

  return (
    <form class="settings" onSubmit={(event) => (event.preventDefault(), void apply(event.currentTarget))}>
      <label>
        Frames are
        <select value={source} onChange={(event) => setSource(event.currentTarget.value)}>
          <option value="default">The main loop</option>
          {hasGiven && <option value="given">{state.peek()?.origin}</option>}
          {loops.map(({ source, name, thread, marks }, position) => (
            <option key={position} value={position}>
              {name ?? source} on {thread} ({counted(marks, "mark")})
            </option>
          ))}
          <option value="zones">Zones</option>
        </select>
      </label>
      {source === "zones" && (
        <>
          <label>
            With the name <input name="frame-zone" defaultValue={settings["frame-zone"]} placeholder="any" />
          </label>
          <label>
            At the depth{" "}
            <input name="frame-depth" defaultValue={settings["frame-depth"]} placeholder="1 is outermost" />
          </label>
          <label>
            Threads in lockstep <input name="lockstep" type="checkbox" defaultChecked={"lockstep" in settings} />
          </label>
        </>
      )}
      <label>
        Budget <input name="budget" defaultValue={settings.budget} placeholder="such as 16.7ms" />
      </label>
      <p class={error ? "bad" : "muted"}>
        {error ?? "Without a budget, a spike is a frame that stands out from those around it."}
      </p>
      <button class="primary">Apply</button>
    </form>
  );
}

/** What counts as a frame, and as a spike. */
export function Settings() {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <button disabled={Boolean(outage.value)} onClick={() => setOpen(true)}>
        <Icon name="settings" /> Frames and budget
      </button>
      {isOpen && (
        <dialog ref={showModal} aria-label="Frames and budget" onClose={close}>
          <header>
            <h2>Frames and budget</h2>
            <IconButton icon="close" label="Close" onClick={close} />
          </header>
          <SettingsForm close={close} />
        </dialog>
      )}
    </>
  );
}

function showModal(dialog: HTMLDialogElement | null): void {
  dialog?.showModal();
}
