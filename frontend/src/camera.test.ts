import { expect, test } from "vitest";
import { canScroll, follow, opening, pan, reach, toScene, whole, zoom } from "./camera";
import { matches } from "./match";
import { pathOf } from "./paint";
import { type Box, boxesIn, type Scene } from "./scene";
import { step } from "./walk";

const view = { width: 600, height: 400 };

function box(id: string, x: number, y: number, kind: Box["kind"] = "node"): Box {
  const looks = { behind: [], shares: [], ink: "", flagged: false, labels: [] };
  return { id, kind, name: id, parent: "root", x, y, width: 100, height: 20, face: [0, 0, 1, 1, 0, "", ""], ...looks };
}

function scene(height: number, boxes: Box[], rest: Partial<Scene> = {}): Scene {
  const plain = {
    lines: [],
    tags: [],
    trail: [],
    partial: false,
    title: "",
    legend: [],
    colourings: [],
    colouring: "",
    shapes: false,
    hidden: 0,
  };
  return { width: 400, height, boxes, ...plain, focus: null, anchor: null, ...rest };
}

test("fitting shows both corners of a tall scene", () => {
  const camera = whole({ width: 400, height: 5000 }, view);
  expect(camera.y).toBeGreaterThanOrEqual(0);
  expect(camera.y + 5000 * camera.scale).toBeLessThanOrEqual(view.height);
});

test("a tall scene opens readable, at its top", () => {
  const camera = opening(scene(5000, [box("a", 0, 0)]), view);
  expect(camera.scale).toBeGreaterThan(0.6);
  expect(toScene(camera, [300, 8])).toEqual([50, 0]);
});

test("zooming keeps the point under the pointer", () => {
  const before = { x: 13, y: -40, scale: 0.8 };
  const after = zoom(before, 2, [200, 100], { width: 400, height: 900 }, view);
  expect(after.scale).toBe(1.6);
  expect(toScene(after, [200, 100])).toEqual(toScene(before, [200, 100]));
});

test("the scene cannot be dragged out of sight", () => {
  expect(pan({ x: 0, y: 0, scale: 1 }, 1e6, 0, { width: 400, height: 900 }, view).x).toBeLessThan(view.width);
});

test("the wheel is left to the page at the end of the scene", () => {
  const size = { width: 400, height: 900 };
  expect(canScroll({ x: 0, y: 0, scale: 1 }, 0, 10, size, view)).toBe(true);
  expect(canScroll({ x: 0, y: -500, scale: 1 }, 0, 10, size, view)).toBe(false);
});

test("a box in the middle of the view stays still when rows appear above it", () => {
  const last = scene(900, [box("top", 0, 0), box("middle", 250, 190)]);
  const next = scene(950, [box("top", 0, 0), box("middle", 250, 240)]);
  expect(follow({ x: 0, y: 0, scale: 1 }, last, next, view)).toEqual({ x: 0, y: -50, scale: 1 });
});

test("a focus comes to the middle of the view", () => {
  const next = scene(5000, [box("culprit", 100, 4000)], { focus: "culprit" });
  expect(toScene(follow({ x: 0, y: 0, scale: 1 }, next, next, view), [300, 200])).toEqual([150, 4010]);
});

test("a selection box takes the nodes that it touches, and no frame", () => {
  const boxes = [box("frame", 0, 0, "open"), box("a", 0, 0), box("b", 0, 100)];
  expect(boxesIn(scene(200, boxes), { x: 90, y: 10, width: 50, height: 50 }).map(({ id }) => id)).toEqual(["a"]);
});

test("a line runs straight where it can, and its arrow points along it", () => {
  expect(
    pathOf([
      [0, 0],
      [0, 10],
      [20, 30],
    ]),
  ).toBe("M0 0V10C0 20 20 20 20 30m-3 -4.5l3 4.5l3 -4.5");
});

test("a box is reached by the least move", () => {
  expect(reach({ x: 0, y: 0, scale: 1 }, box("a", 100, 100), view)).toEqual({ x: 0, y: 0, scale: 1 });
  expect(reach({ x: 0, y: 0, scale: 1 }, box("a", 100, 1000), view)).toEqual({ x: 0, y: -650, scale: 1 });
});

test("down follows a line, and right stays in the row", () => {
  const boxes = [box("a", 0, 0), box("beside", 200, 0), box("near", 0, 50), box("reader", 200, 50)];
  const picture = scene(100, boxes, { lines: [{ source: "a", target: "reader", points: [], kind: "plain" }] });
  const ways = ["ArrowDown", "ArrowRight", "ArrowLeft"] as const;
  expect(ways.map((way) => step(picture, boxes[0] as Box, way)?.id)).toEqual(["reader", "beside", undefined]);
});

test("a search takes a field whole, and puts the operator first", () => {
  const entries = { pad: "padding\nop:mul\naxis=10\n", add: "n\nop:add\naxis=1\n" };
  const nodes = new Map(Object.entries(entries).map(([name, entry]) => [name, { entry }]));
  const found = ["Add", "axis = 1", " "].map((text) => matches(nodes, text).map(([name]) => name));
  expect(found).toEqual([["add", "pad"], ["add"], []]);
});
