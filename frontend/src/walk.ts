/** Where an arrow key leads from a box. */

import { type Box, middle, type Scene } from "./scene";

export type Way = "ArrowUp" | "ArrowDown" | "ArrowLeft" | "ArrowRight";

/** Up and down follow the lines, and left and right stay in the row. An open group is entered from above. */
export function step(scene: Scene, from: Box, way: Way): Box | undefined {
  const [x, y] = middle(from);
  const distance = (box: Box) => Math.abs(middle(box)[0] - x) + 3 * Math.abs(middle(box)[1] - y);
  return candidates(scene, from, way).sort((a, b) => distance(a) - distance(b))[0];
}

function candidates(scene: Scene, from: Box, way: Way): Box[] {
  const boxes = scene.boxes.filter((box) => box.kind !== "flag" && box !== from);
  if (way === "ArrowLeft" || way === "ArrowRight") {
    const sign = way === "ArrowLeft" ? -1 : 1;
    const isBeside = (box: Box) => box.y < from.y + from.height && from.y < box.y + box.height;
    return boxes.filter((box) => box.kind !== "open" && isBeside(box) && sign * (box.x - from.x) > 0);
  }
  if (from.kind === "open") {
    const next = way === "ArrowDown" ? boxes.find((box) => box.parent === from.id) : undefined;
    const above = boxes.filter((box) => box.kind !== "open" && box.y < from.y);
    return next ? [next] : above;
  }
  const [near, far] = way === "ArrowDown" ? (["source", "target"] as const) : (["target", "source"] as const);
  const ids = new Set(scene.lines.filter((line) => line[near] === from.id).map((line) => line[far]));
  return boxes.filter((box) => ids.has(box.id));
}
