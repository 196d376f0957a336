import type { ComponentChild } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { useSize } from "../draw/Canvas";
import { theme } from "../draw/theme";
import type { Span } from "../draw/viewport";
import { hideTip, showTip } from "../ui/Tooltip";

interface Props {
  label: string;
  data: uPlot.AlignedData;
  /** For each series, a colour of the style sheet. */
  colors: string[];
  spellX: (x: number, step: number) => string;
  spellY: (y: number) => string;
  describe: (position: number) => ComponentChild;

  /** Of x, where it is not the data's own. */
  extent?: Span;
  isLogarithmic?: boolean;
  /** Whether y is round at powers of two. */
  isBinary?: boolean;
  onSelect?: (span: Span) => void;
  onClick?: (x: number) => void;
}

const CLICK_SLACK_PX = 3;
const LOGARITHMIC_TICKS = 7;
const ROUND_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((factor) => factor * 10 ** power)).flat();

const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

const trimmed = (text: string) => text.replace(/\.0+\b|(?<=\.\d+)0+\b/, "");

/** Evenly spread on a logarithmic axis, with as few digits as tell them apart. */
function roundRatios(least: number, most: number): number[] {
  const ratio = (most / least) ** (1 / LOGARITHMIC_TICKS);
  const digits = ratio > 2 ? 1 : ratio > 1.1 ? 2 : 3;
  const ticks = Array.from({ length: LOGARITHMIC_TICKS }, (_, i) =>
    Number((least * ratio ** (i + 0.5)).toPrecision(digits)),
  );
  return [...new Set(ticks)].filter((tick) => tick >= least && tick <= most);
}

/** A point's step reaches to the next point. A narrow peak is hard to hit, so the highest nearby wins. */
function stepUnderCursor(chart: uPlot, _series: number, nearest: number): number {
  const [xs, ys] = chart.data as number[][];
  if (!xs || !ys) return nearest;
  const stepAt = (offsetPx: number) => {
    const x = chart.posToVal((chart.cursor.left ?? 0) + offsetPx, "x");
    return Math.max(
      0,
      xs.findLastIndex((each) => each <= x),
    );
  };
  const first = stepAt(-CLICK_SLACK_PX);
  const near = ys.slice(first, stepAt(CLICK_SLACK_PX) + 1);
  return first + near.indexOf(Math.max(...near));
}

/** `props` gives the latest ones, since a chart outlives them. */
function optionsOf(props: () => Props): Omit<uPlot.Options, "width" | "height"> {
  const { color, font } = theme.peek();
  const line = { stroke: color("line"), width: 1 };
  const axis = { stroke: color("muted"), font: `11px ${font}`, grid: line, ticks: { show: false } };
  const { colors, isBinary, isLogarithmic, onSelect } = props();
  const paths = uPlot.paths.stepped?.({ align: 1 });
  return {
    legend: { show: false },
    padding: [10, 24, 0, 0],
    scales: {
      x: {
        time: false,
        distr: isLogarithmic ? 3 : 1,
        range: (_, least, most) => {
          const { start, end } = props().extent ?? { start: least, end: most > least ? most : least + 1 };
          return [start, end];
        },
      },
      y: { range: (_, least, most) => uPlot.rangeNum(Math.min(0, least), most || 1, 0.1, true) },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 90,
        incrs: ROUND_STEPS,
        ...(isLogarithmic && { splits: (_, _axis, least, most) => roundRatios(least, most) }),
        filter: (_, ticks) => ticks,
        values: (_, ticks, _axis, _space, step) => ticks.map((x) => trimmed(props().spellX(x, step))),
      },
      {
        ...axis,
        size: 72,
        space: 24,
        ...(isBinary && { incrs: BINARY_STEPS }),
        values: (_, ticks) => ticks.map((y) => trimmed(props().spellY(y))),
      },
    ],
    series: [
      {},
      ...colors.map((name) => ({
        stroke: color(name),
        fill: `${color(name)}22`,
        width: 1.25,
        paths,
        points: { show: false },
      })),
    ],
    cursor: {
      y: false,
      drag: { x: Boolean(onSelect), setScale: false, dist: CLICK_SLACK_PX },
      bind: { dblclick: () => null },
      dataIdx: stepUnderCursor,
    },
    hooks: {
      setCursor: [
        ({ cursor: { idx, idxs, left = 0, top = 0 }, over }) => {
          const { x, y } = over.getBoundingClientRect();
          if (idx != null) showTip({ clientX: x + left, clientY: y + top }, props().describe(idxs?.[0] ?? idx));
        },
      ],
      setSelect: [
        (chart) => {
          const { left, width } = chart.select;
          if (width) props().onSelect?.({ start: chart.posToVal(left, "x"), end: chart.posToVal(left + width, "x") });
          chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
        },
      ],
    },
  };
}

export function Chart(props: Props) {
  const [ref, width, height] = useSize();
  const latest = useRef(props);
  const chart = useRef<uPlot>(undefined);
  latest.current = props;

  useLayoutEffect(() => {
    if (!ref.current || !width) return;
    const made = (chart.current = new uPlot(
      { ...optionsOf(() => latest.current), width, height },
      props.data,
      ref.current,
    ));
    made.over.addEventListener("mouseleave", hideTip);
    made.over.addEventListener("click", () => {
      const x = made.data[0][made.cursor.idxs?.[0] ?? -1];
      if (x !== undefined) latest.current.onClick?.(x);
    });
    return () => {
      hideTip();
      made.destroy();
      chart.current = undefined;
    };
  }, [theme.value, width, height]);
  useLayoutEffect(() => chart.current?.setData(props.data), [props.data]);

  return <div ref={ref} class="chart" role="img" aria-label={props.label} />;
}
