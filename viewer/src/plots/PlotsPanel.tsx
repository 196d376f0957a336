import { computed } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { address, range, select, spanText, zoomNs } from "../data/address";
import type { Params } from "../data/api";
import { Query } from "../data/query";
import type { Line, Plot, Stats } from "../data/replies";
import { info, ofZones, seriesNames, showsZones, timeParam, wholeCapture } from "../data/scope";
import { hasFrames, hasOld, move } from "../data/session";
import { useSize } from "../draw/Canvas";
import { Menu, Status } from "../ui/controls";
import { amount, instant, number } from "../ui/format";
import { Tip } from "../ui/Tooltip";
import { Chart } from "./Chart";
import { Distributions } from "./Distributions";

const values = new Query<Plot>("plot", { restMs: 500 });
const heap = new Query<Plot>("plot", { restMs: 500 });
const zone = new Query<Plot>("plot", { restMs: 500 });
const topZones = new Query<Stats>("stats", { restMs: 5000 });

/** Plots of time line up with each other. */
const extentNs = computed(() => zoomNs.value ?? (range.value ? undefined : wholeCapture()));

function LineChart({ line, unit, isByFrame }: { line: Line; unit: string; isByFrame?: boolean }) {
  // Each column goes from its least to its greatest, so no outlier is lost.
  const data = useMemo(() => {
    const points = line.points.flatMap(([x, least, most]) =>
      least === most
        ? [[x, most]]
        : [
            [x, least],
            [x, most],
          ],
    );
    // One more point gives the last step its width.
    const [lastX = 0, lastY = 0] = points.at(-1) ?? [];
    if (points.length) points.push([isByFrame ? lastX + 1 : Math.max(lastX, extentNs.peek()?.end ?? 0), lastY]);
    return [0, 1].map((axis) => points.map((point) => point[axis] ?? 0)) as [number[], number[]];
  }, [line]);
  const spellY = (y: number) => amount(y, unit);
  const describe = (position: number) => {
    const [x = 0, least = 0, most = 0] = line.points.findLast((point) => point[0] <= (data[0][position] ?? 0)) ?? [];
    const facts = { [isByFrame ? "Frame" : "At"]: isByFrame ? String(x) : instant(x, 1e3) };
    return <Tip title={least === most ? spellY(most) : `${spellY(least)} to ${spellY(most)}`} facts={facts} />;
  };
  return (
    <Chart
      label={line.name}
      colors={["accent"]}
      isBinary={unit === "bytes"}
      extent={isByFrame ? undefined : extentNs.value}
      spellX={isByFrame ? (x) => (Number.isInteger(x) ? number(x) : "") : instant}
      {...{ data, spellY, describe }}
      onSelect={({ start, end }) => {
        const text = spanText({ start: Math.max(0, start), end });
        select(isByFrame ? { range: text, time: null } : { time: text });
      }}
      onClick={(x) => hasFrames.value && move(isByFrame ? { go: x } : { at: `${x}ns` }, { tab: "timeline" })}
    />
  );
}

function Figure({ title, children }: { title: ComponentChildren; children: ComponentChildren }) {
  return (
    <figure>
      <figcaption>{title}</figcaption>
      {children}
    </figure>
  );
}

function Lines({ query, params }: { query: Query<Plot>; params: Params }) {
  const plot = query.use(params);
  return (
    <>
      {plot?.lines.map((line) => (
        <Figure key={line.name} title={line.name}>
          <LineChart line={line} unit={plot.unit} />
        </Figure>
      ))}
    </>
  );
}

function ZoneAcrossFrames({ width }: { width: number }) {
  const names = topZones.use({ of: "zones", sort: "total", columns: "total" })?.rows.map((row) => row.name) ?? [];
  const chosen = showsZones.value ? address.name.value : undefined;
  const name = chosen ?? names[0];
  const plot = zone.use(name === undefined ? undefined : { of: "zone", name, width, frames: spanText(range.value) });
  const options = [...new Set([name ?? "", ...names])].map((each): [string, string] => [each, each]);
  return (
    <Figure
      title={
        <>
          Time in each frame of{" "}
          <Menu
            label="Zone"
            value={name}
            options={options}
            onChange={(each) => select({ name: each, of: ofZones.value })}
          />
        </>
      }
    >
      {plot?.lines[0] ? <LineChart line={plot.lines[0]} unit={plot.unit} isByFrame /> : <Status query={zone} />}
    </Figure>
  );
}

export function PlotsPanel() {
  const [ref, width] = useSize();
  const stretch = { width, ...(zoomNs.value ? { time: timeParam(zoomNs.value) } : { frames: spanText(range.value) }) };
  const has = (series: string) => seriesNames.value.includes(series);
  const isEmpty = values.reply.value?.lines.length === 0;
  return (
    <section aria-label="Plots">
      <div class="scroller plots" ref={ref}>
        {width > 0 && (
          <>
            {info.reply.value?.detail && (
              <p class="muted">Zones, values and the heap are plotted only from what was kept in detail.</p>
            )}
            {has("zones") && hasFrames.value && <ZoneAcrossFrames width={width} />}
            {has("allocs") && <Lines query={heap} params={{ of: "heap", ...stretch }} />}
            <Lines query={values} params={{ of: "values", ...stretch }} />
            {hasFrames.value && !hasOld.value && (
              <Figure title="How long frames take">
                <Distributions />
              </Figure>
            )}
            {isEmpty && (
              <p class="muted">
                Values from JUDDER_VALUE are plotted here
                {!has("allocs") && ", and so is the heap of a recording with --alloc"}.
              </p>
            )}
          </>
        )}
      </div>
      <footer>
        Drag across a plot to zoom.{hasFrames.value && " Click to see that frame."}
        {(zoomNs.value ?? range.value) && (
          <button class="link" onClick={() => select({ time: null, range: null })}>
            Show all
          </button>
        )}
      </footer>
    </section>
  );
}
