/** A scene as SVG elements. */

import { svg } from "./dom";
import type { Box, Line, Marks, Point, Scene } from "./scene";

const ARROW = 5;

export function paint(scene: Scene): SVGElement[] {
  const boxes = (open: boolean) => scene.boxes.filter((box) => (box.kind === "open") === open).map(paintBox);
  return [svg("g", {}, boxes(true)), svg("g", {}, scene.lines.map(paintLine)), svg("g", {}, boxes(false))];
}

export function mark(world: SVGElement, marks: Marks): void {
  for (const box of world.querySelectorAll<SVGElement>(".onnxlab-box")) {
    box.dataset.selected = marks[box.dataset.id ?? ""] ?? "none";
  }
  for (const line of world.querySelectorAll<SVGElement>(".onnxlab-line")) {
    const touches = [line.dataset.source, line.dataset.target].some((id) => marks[id ?? ""] === "all");
    line.classList.toggle("onnxlab-lit", touches);
    // Lines of one tensor lie on each other, and the last one painted shows.
    if (touches) line.parentNode?.append(line);
  }
}

/** An open chevron ends the path, since a marker could not take the line's colour in every browser. */
export function pathOf(points: Point[]): string {
  let [x0, y0] = points[0] ?? [0, 0];
  let path = `M${x0} ${y0}`;
  let back = -ARROW;
  for (const [x, y] of points.slice(1)) {
    const middle = (y0 + y) / 2;
    path += x === x0 ? `V${y}` : `C${x0} ${middle} ${x} ${middle} ${x} ${y}`;
    back = y < y0 ? ARROW : -ARROW;
    [x0, y0] = [x, y];
  }
  return `${path}m-3 ${back}l3 ${-back}l3 ${back}`;
}

function paintLine({ source, target, points }: Line): SVGElement {
  return svg("path", { class: "onnxlab-line", d: pathOf(points), "data-source": source, "data-target": target });
}

function paintBox(box: Box): SVGElement {
  const { width, height } = box;
  const parts = [
    svg("title", {}, [box.name]),
    svg("rect", { class: "onnxlab-shape", width, height, rx: box.radius, fill: box.fill }),
    ...box.labels.map(([text, x, y, style]) => svg("text", { x, y, "data-style": style }, [text])),
  ];
  if (box.kind === "open") parts.push(svg("rect", { class: "onnxlab-header", width, height: 24 }));
  if (box.kind === "open" || box.kind === "closed") {
    const tip = svg("title", {}, [box.kind === "open" ? "Close this group" : "Open this group"]);
    parts.push(svg("rect", { class: "onnxlab-sign", x: 2, y: 2, width: 22, height: 22, rx: 4 }, [tip]));
  }
  const attributes = { "data-id": box.id, "data-kind": box.kind, "data-flagged": String(box.flagged), fill: box.ink };
  return svg("g", { class: "onnxlab-box", transform: `translate(${box.x} ${box.y})`, ...attributes }, parts);
}
