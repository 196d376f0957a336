import type { Box, Label } from "../data/replies";
import { lengthOf, type Viewport } from "../draw/viewport";

const SLIVER_PX = 2;

/** The part of a box that lies in a stretch of time. */
export function within(box: Box, fromNs: number, toNs: number): Box {
  const [startNs, endNs, label, count, totalNs, unfinished] = box;
  if (startNs >= fromNs && endNs <= toNs) return box;
  const [start, end] = [Math.max(startNs, fromNs), Math.min(endNs, toNs)];
  return [start, end, label, count, (totalNs * Math.max(0, end - start)) / (endNs - startNs || 1), unfinished];
}

/** Makes one box of each run of slivers that touch and have one name, which leaves room to write that name. */
export function joined(row: Box[], view: Viewport): Box[] {
  const nsPerPx = lengthOf(view) / view.widthPx;
  const boxes: Box[] = [];
  let run: Box | undefined;
  for (const box of row) {
    const [startNs, endNs, label, count, totalNs, unfinished] = box;
    const isSliver = endNs - startNs < (count > 1 ? 2 : 1) * SLIVER_PX * nsPerPx;
    if (isSliver && run?.[2] === label && startNs - run[1] < nsPerPx) {
      boxes[boxes.length - 1] = run = [run[0], endNs, label, run[3] + count, run[4] + totalNs, unfinished];
    } else {
      boxes.push(box);
      run = isSliver ? box : undefined;
    }
  }
  return boxes;
}

/** Leaves out the calls that libraries make among themselves. */
export function withoutLibraryCalls(rows: Box[][], labels: Label[]): Box[][] {
  const isSystem = (box: Box | undefined) => box && labels[box[2]]?.system;
  return rows.map((row, depth) => {
    const callers = rows[depth - 1] ?? [];
    let at = 0;
    return row.filter((box) => {
      while ((callers[at]?.[1] ?? Infinity) <= box[0]) at++;
      return !isSystem(box) || !isSystem(callers[at]);
    });
  });
}
