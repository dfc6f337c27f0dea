/** What Python sends (`onnxlab/draw/scene.py`) and what it is told (`onnxlab/widgets/navigation.py`). */

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

export type Point = [x: number, y: number];
export type Patch = [x: number, y: number, width: number, height: number, radius: number, fill: string, edge: string];

export interface Box extends Rectangle {
  id: string;
  kind: "input" | "output" | "node" | "cast" | "open" | "closed" | "port" | "flag";
  name: string;
  parent: string;
  face: Patch;
  behind: Patch[];
  shares: Patch[];
  ink: string;
  flagged: boolean;
  labels: [text: string, x: number, y: number, style: string][];
}

export interface Line {
  source: string;
  target: string;
  points: Point[];
  kind: "plain" | "skip" | "fault";
}

export type Crumb = [id: string, title: string];

export interface Scene {
  width: number;
  height: number;
  boxes: Box[];
  lines: Line[];
  tags: [text: string, x: number, y: number, tip: string][];
  title: string;
  legend: [meaning: string, fill: string, ink: string][];
  colourings: string[];
  colouring: string;
  shapes: boolean;
  /** How many nodes that compute shapes are left out. */
  hidden: number;
  /** From the whole model to the group that the scene shows. */
  trail: Crumb[];
  /** Whether it shows only a neighbourhood in that group. */
  partial: boolean;
  /** The box to bring into view, or "root" for the whole. */
  focus: string | null;
  /** The box that stays where it is on the screen. */
  anchor: string | null;
}

export type Marks = Record<string, "all" | "some">;

export type Rule = "upstream" | "downstream" | "between" | "operator" | "twins" | "all";

export type Message =
  | { type: "pick"; ids: string[]; mode: "replace" | "toggle" | "add" }
  | { type: "toggle"; ids: string[] }
  | { type: "enter"; id: string }
  | { type: "go"; node: string }
  | { type: "choose"; nodes: string[] }
  | { type: "tensor"; name: string; whole: boolean }
  | { type: "grow"; rule: Rule }
  | { type: "search" | "take"; text: string }
  | { type: "colouring"; name: string }
  | { type: "shapes"; shown: boolean }
  | { type: "reset" | "focus" | "expand" | "undo" | "redo" | "drawn" };

export interface Found {
  type: "found";
  text: string;
  total: number;
  hits: [name: string, op: string][];
}

export type Reply = Found | { type: "notice"; text: string };

export type Send = (message: Message) => void;

export function findBox(scene: Scene, id: string | null): Box | undefined {
  return scene.boxes.find((box) => box.id === id);
}

export function middle(box: Rectangle): Point {
  return [box.x + box.width / 2, box.y + box.height / 2];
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
