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
  /** Else the data's own extent. */
  extent?: Span;
  isLogarithmic?: boolean;
  onSelect?: (span: Span) => void;
  onClick?: (x: number) => void;
}

const CLICK_SLACK_PX = 3;

/** `props` gives the latest ones, since a chart outlives them. */
function optionsOf(props: () => Props): Omit<uPlot.Options, "width" | "height"> {
  const { color, font } = theme.peek();
  const line = { stroke: color("line"), width: 1 };
  const axis = { stroke: color("muted"), font: `11px ${font}`, grid: line, ticks: { show: false } };
  const { colors, isLogarithmic, onSelect } = props();
  const paths = uPlot.paths.stepped?.({ align: 1, extend: true });
  return {
    legend: { show: false },
    padding: [10, 24, 0, 0],
    scales: {
      x: {
        time: false,
        distr: isLogarithmic ? 3 : 1,
        range: (_, least, most) => [props().extent?.start ?? least, props().extent?.end ?? most],
      },
      y: { range: (_, least, most) => uPlot.rangeNum(Math.min(0, least), most || 1, 0.1, true) },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 90,
        filter: (_, ticks) => ticks,
        values: (_, ticks, _axis, _space, step) => ticks.map((x) => props().spellX(x, step)),
      },
      { ...axis, size: 72, values: (_, ticks) => ticks.map(props().spellY) },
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
    },
    hooks: {
      setCursor: [
        ({ cursor: { idx, left = 0, top = 0 }, over }) => {
          const { x, y } = over.getBoundingClientRect();
          if (idx != null) showTip({ clientX: x + left, clientY: y + top }, props().describe(idx));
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
      const x = made.data[0][made.cursor.idx ?? -1];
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
