/** What Python sends (`onnxlab/draw/scene.py`) and what it is told (`onnxlab/widgets/graph_view.py`). */

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

export type Point = [x: number, y: number];

export interface Box extends Rectangle {
  id: string;
  kind: "input" | "output" | "node" | "cast" | "open" | "closed" | "flag";
  name: string;
  radius: number;
  fill: string;
  ink: string;
  flagged: boolean;
  labels: [text: string, x: number, y: number, style: string][];
}

export interface Line {
  source: string;
  target: string;
  points: Point[];
}

export interface Scene {
  width: number;
  height: number;
  boxes: Box[];
  lines: Line[];
  title: string;
  legend: [meaning: string, fill: string, ink: string][];
  colourings: string[];
  colouring: string;
  shapes: boolean;
  /** The box to bring into view, or "root" for the whole. */
  focus: string | null;
  /** The box that stays where it is on the screen. */
  anchor: string | null;
}

export type Marks = Record<string, "all" | "some">;

export type Message =
  | { type: "pick"; ids: string[]; mode: "replace" | "toggle" | "add" }
  | { type: "toggle"; ids: string[] }
  | { type: "colouring"; name: string }
  | { type: "shapes"; shown: boolean }
  | { type: "reset" };

export function findBox(scene: Scene, id: string | null): Box | undefined {
  return scene.boxes.find((box) => box.id === id);
}

/** The nodes and closed groups that `area` touches. */
export function boxesIn(scene: Scene, area: Rectangle): Box[] {
  return scene.boxes.filter(
    (box) =>
      ["node", "cast", "closed"].includes(box.kind) &&
      box.x < area.x + area.width &&
      area.x < box.x + box.width &&
      box.y < area.y + area.height &&
      area.y < box.y + box.height,
  );
}
