import { useMemo, useState } from "preact/hooks";
import { address, select } from "../data/address";
import type { Params } from "../data/api";
import type { Query } from "../data/query";
import type { Flame, FlameNode } from "../data/replies";
import { Canvas, holds, useSize } from "../draw/Canvas";
import type { Pen, Rect } from "../draw/pen";
import { Status } from "../ui/controls";
import { amount, contains, number, percent, signed, sourceOf } from "../ui/format";
import { Tip } from "../ui/Tooltip";

const ROW_PX = 22;

type Tile = Rect & { node: FlameNode };

const sizeOf = (node: FlameNode) => node.total ?? Math.max(node.old ?? 0, node.new ?? 0);
const deltaOf = (node: FlameNode) => (node.new ?? 0) - (node.old ?? 0);

/** The root and its ancestors span the width, with its descendants below. */
function tile(nodes: FlameNode[], rootId: number, widthPx: number): Tile[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const spanning = new Set<number>([0]);
  for (let node = byId.get(rootId); node; node = byId.get(node.parent ?? -1)) spanning.add(node.id);
  const childSums = new Map<number | null, number>();
  for (const node of nodes) childSums.set(node.parent, (childSums.get(node.parent) ?? 0) + sizeOf(node));

  const tiles = new Map<number | null, Tile & { nextX: number }>();
  for (const node of nodes) {
    const parent = tiles.get(node.parent);
    const place = { node, y: parent ? parent.y + ROW_PX : 0, height: ROW_PX - 1 };
    if (spanning.has(node.id)) {
      tiles.set(node.id, { ...place, x: 0, nextX: 0, width: widthPx });
    } else if (parent && (parent.node.id === rootId || !spanning.has(parent.node.id) || !byId.has(rootId))) {
      // In a diff each child is as wide as its larger side, so together they may exceed their parent.
      const width = (parent.width * sizeOf(node)) / Math.max(sizeOf(parent.node), childSums.get(node.parent) ?? 0);
      tiles.set(node.id, { ...place, x: parent.nextX, nextX: parent.nextX, width });
      parent.nextX += width;
    }
  }
  return [...tiles.values()];
}

const nameOf = (node: FlameNode) => (node.id ? node.name : "all");

function changeOf(node: FlameNode): string {
  return !node.old ? "new" : !node.new ? "gone" : signed((100 * deltaOf(node)) / node.old, "percent");
}

function describe({ unit, per_frame, nodes: [whole] }: Flame, node: FlameNode) {
  const spell = (value = 0) => amount(value, unit);
  const facts =
    node.total === undefined
      ? { Old: spell(node.old), New: spell(node.new), Change: `${signed(deltaOf(node), unit)} (${changeOf(node)})` }
      : {
          Total: `${spell(node.total)} (${percent(node.total / (whole?.total ?? 1))})`,
          Self: spell(node.self),
          Count: number(node.count ?? 0),
        };
  return (
    <Tip
      title={nameOf(node)}
      facts={{ ...facts, Source: sourceOf(node) }}
      note={per_frame && "For each frame, on average."}
    />
  );
}

function paintTile(pen: Pen, { unit, nodes: [whole] }: Flame, { node, ...rect }: Tile): void {
  const { fillOf, fillOfChange } = pen.theme;
  const { total } = node;
  if (total === undefined)
    pen.box(rect, fillOfChange(deltaOf(node) / (sizeOf(node) || 1)), nameOf(node), () => [
      signed(deltaOf(node), unit),
      changeOf(node),
    ]);
  else
    pen.box(rect, fillOf(node.id ? node : { name: "", system: true }), nameOf(node), () => [
      amount(total, unit),
      percent(total / (whole?.total ?? 1)),
    ]);
}

/** Callers stand above their callees, as in the timeline. A click zooms to a box. */
export function FlameGraph({ query, params }: { query: Query<Flame>; params: Params }) {
  const [ref, width, height] = useSize();
  const [scrollY, setScrollY] = useState(0);
  const root = Number(address.root.value) || 0;
  const flame = query.use(width ? { ...params, width, root: root || null } : undefined);
  const tiles = useMemo(
    () => (flame?.nodes[0] && sizeOf(flame.nodes[0]) ? tile(flame.nodes, root, width) : []),
    [flame, root, width],
  );
  const find = address.find.value;

  const paint = (pen: Pen, hovered: Tile | undefined) => {
    if (!flame) return;
    pen.context.translate(0, -scrollY);
    for (const each of tiles.filter(({ y }) => y + ROW_PX > scrollY && y < scrollY + height)) {
      pen.context.globalAlpha = find && !contains(each.node.name, find) ? 0.25 : 1;
      paintTile(pen, flame, each);
    }
    pen.context.globalAlpha = 1;
    if (hovered) pen.outline(hovered, pen.theme.color("text"));
  };

  return (
    <div class="stage flame">
      <div class="lanes" ref={ref} onScroll={(event) => setScrollY(event.currentTarget.scrollTop)}>
        <div style={{ height: `${tiles.reduce((most, { y }) => Math.max(most, y + ROW_PX), 0)}px` }} />
        <Canvas
          label="Flame graph"
          width={width}
          height={height}
          paint={paint}
          itemAt={({ x, y }) => tiles.find((each) => holds(each, { x, y: y + scrollY }))}
          describe={({ node }) => flame && describe(flame, node)}
          onClick={(clicked) =>
            select(clicked?.node.id ? { root: clicked.node.id, name: clicked.node.name } : { root: null, name: null })
          }
        />
      </div>
      <Status query={query}>{flame && tiles.length === 0 && "Nothing of this series is in the selection."}</Status>
    </div>
  );
}
