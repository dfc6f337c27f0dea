/** A scene as SVG elements. */

import { svg } from "./dom";
import type { Box, Line, Marks, Patch, Point, Scene } from "./scene";

const ARROW = 4.5;
const MOST_LIT = 400;

export class Painting {
  readonly layers: SVGElement[];
  private readonly boxes = new Map<string, SVGElement>();
  private readonly lit = svg("g", { class: "onnxlab-lit" });
  private readonly painted = new Map<string, SVGElement>();
  private marks: Marks;

  /** A box that has not changed since `last` keeps its element, and so its tooltip and the pointer's hold on it. */
  constructor(
    private readonly scene: Scene,
    last?: Painting,
  ) {
    this.marks = last?.marks ?? {};
    const layer = (open: boolean) =>
      scene.boxes
        .filter((box) => (box.kind === "open") === open)
        .map((box) => {
          const key = JSON.stringify(box);
          const element = last?.painted.get(key) ?? paintBox(box);
          this.painted.set(key, element);
          if (box.kind !== "flag") this.boxes.set(box.id, element);
          return element;
        });
    const tags = scene.tags.map(([text, x, y, tip]) => svg("text", { x, y }, [text, svg("title", {}, [tip])]));
    this.layers = [
      svg("g", {}, layer(true)),
      svg("g", {}, scene.lines.map(paintLine)),
      this.lit,
      svg("g", { class: "onnxlab-tags" }, tags),
      svg("g", {}, layer(false)),
    ];
  }

  mark(marks: Marks): void {
    for (const id of Object.keys({ ...this.marks, ...marks })) {
      this.boxes.get(id)?.setAttribute("data-selected", marks[id] ?? "none");
    }
    this.marks = marks;
    this.light();
  }

  /** The lines of the box under the pointer, and those of the selection. */
  light(hovered?: string): void {
    const isLit = (id: string) => id === hovered || this.marks[id] === "all";
    const lines = this.scene.lines.filter((line) => isLit(line.source) || isLit(line.target));
    this.lit.replaceChildren(...(lines.length > MOST_LIT ? [] : lines.map(paintLine)));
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

function paintLine({ points, kind }: Line): SVGElement {
  return svg("path", { class: `onnxlab-line onnxlab-${kind}`, d: pathOf(points) });
}

function paintPatch([x, y, width, height, rx, fill, stroke]: Patch, kind = "onnxlab-patch"): SVGElement {
  return svg("rect", { class: kind, x, y, width, height, rx, fill, stroke });
}

function paintBox(box: Box): SVGElement {
  const parts = [
    svg("title", {}, [box.name]),
    ...box.behind.map((patch) => paintPatch(patch)),
    paintPatch(box.face, "onnxlab-shape"),
    ...box.shares.map((patch) => paintPatch(patch)),
    ...box.labels.map(([text, x, y, style]) => svg("text", { x, y, "data-style": style }, [text])),
  ];
  if (box.kind === "open") parts.push(svg("rect", { class: "onnxlab-header", width: box.width, height: 24 }));
  if (box.kind === "open" || box.kind === "closed") {
    const tip = svg("title", {}, [box.kind === "open" ? "Close this group" : "Open this group"]);
    parts.push(svg("rect", { class: "onnxlab-sign", x: 2, y: 2, width: 22, height: 22, rx: 4 }, [tip]));
  }
  const data = {
    "data-id": box.id,
    "data-kind": box.kind,
    "data-flagged": String(box.flagged),
    "data-selected": "none",
  };
  return svg("g", { class: "onnxlab-box", transform: `translate(${box.x} ${box.y})`, fill: box.ink, ...data }, parts);
}
