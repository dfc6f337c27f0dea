/** Which part of the scene is on the screen. A point of the scene appears at `point * scale + (x, y)`. */

import { findBox, middle, type Point, type Rectangle, type Scene } from "./scene";

export interface Camera {
  x: number;
  y: number;
  scale: number;
}

export interface Size {
  width: number;
  height: number;
}

const MARGIN = 8;
const READABLE = 0.66;
const LARGEST = 4;
/** How much of the scene stays on the screen, however far it is dragged. */
const GRIP = 60;

const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

export function toScene(camera: Camera, [x, y]: Point): Point {
  return [(x - camera.x) / camera.scale, (y - camera.y) / camera.scale];
}

function fittingScale(scene: Size, view: Size): number {
  return Math.min(1.15, (view.width - 2 * MARGIN) / scene.width, (view.height - 2 * MARGIN) / scene.height);
}

function centred([x, y]: Point, scale: number, view: Size): Camera {
  return { x: view.width / 2 - x * scale, y: view.height / 2 - y * scale, scale };
}

export function whole(scene: Size, view: Size): Camera {
  return centred([scene.width / 2, scene.height / 2], fittingScale(scene, view), view);
}

/** The whole scene if its text can be read that way, and else its top. */
export function opening(scene: Scene, view: Size): Camera {
  if (fittingScale(scene, view) >= READABLE) return whole(scene, view);
  const scale = clamp((view.width - 2 * MARGIN) / scene.width, READABLE, 0.85);
  const top = scene.boxes.filter((box) => box.kind !== "open" && box.y * scale < view.height);
  const left = Math.min(...top.map((box) => box.x));
  const right = Math.max(...top.map((box) => box.x + box.width));
  return { x: view.width / 2 - ((left + right) / 2) * scale, y: MARGIN, scale };
}

export function zoom(camera: Camera, factor: number, around: Point, scene: Size, view: Size): Camera {
  const scale = clamp(camera.scale * factor, Math.min(0.3, fittingScale(scene, view)), LARGEST);
  const [x, y] = toScene(camera, around);
  return { x: around[0] - x * scale, y: around[1] - y * scale, scale };
}

export function pan(camera: Camera, dx: number, dy: number, scene: Size, view: Size): Camera {
  return {
    x: clamp(camera.x + dx, GRIP - scene.width * camera.scale, view.width - GRIP),
    y: clamp(camera.y + dy, GRIP - scene.height * camera.scale, view.height - GRIP),
    scale: camera.scale,
  };
}

/** Whether some of the scene lies beyond the edge that a scroll by `dx, dy` heads for. */
export function canScroll(camera: Camera, dx: number, dy: number, scene: Size, view: Size): boolean {
  const more = (delta: number, start: number, length: number, room: number) =>
    delta < 0 ? start < 0 : start + length * camera.scale > room;
  return Math.abs(dx) > Math.abs(dy)
    ? more(dx, camera.x, scene.width, view.width)
    : more(dy, camera.y, scene.height, view.height);
}

/** Where to look once `next` has replaced `last`: at its focus, or so that the picture seems to stay still. */
export function follow(camera: Camera, last: Scene, next: Scene, view: Size): Camera {
  const focus = findBox(next, next.focus);
  if (!focus) return next.focus ? opening(next, view) : hold(camera, last, next, view);
  if (fittingScale(next, view) >= 0.9) return whole(next, view);
  const still = hold(camera, last, next, view);
  const shifted = reach(still, focus, view);
  if (shifted.x === still.x && shifted.y === still.y && still.scale >= READABLE) return still;
  const top = { ...focus, height: Math.min(focus.height, view.height - 2 * GRIP) };
  return centred(middle(top), Math.max(camera.scale, 0.9), view);
}

function hold(camera: Camera, last: Scene, next: Scene, view: Size): Camera {
  const now = new Map(next.boxes.filter((box) => box.kind !== "flag").map((box) => [box.id, box]));
  const [x, y] = toScene(camera, [view.width / 2, view.height / 2]);
  const distance = (box: Rectangle) => Math.hypot(middle(box)[0] - x, middle(box)[1] - y);
  const lasting = last.boxes.filter((box) => box.kind !== "open" && box.kind !== "flag" && now.has(box.id));
  const before = findBox(last, next.anchor) ?? lasting.sort((a, b) => distance(a) - distance(b))[0];
  const after = before && now.get(before.id);
  if (!after) return opening(next, view);
  // A group's sign is in its top left corner, and should stay under the pointer.
  const dx = next.anchor ? before.x - after.x : middle(before)[0] - middle(after)[0];
  const moved = pan(camera, dx * camera.scale, (before.y - after.y) * camera.scale, next, view);
  if (next.anchor) return showSides(moved, after, view);
  const isCut = showsAll(camera, last, view) && !showsAll(moved, next, view);
  return isCut && fittingScale(next, view) >= READABLE ? whole(next, view) : moved;
}

export function showsAll({ x, y, scale }: Camera, scene: Size, view: Size): boolean {
  return x >= 0 && y >= 0 && x + scene.width * scale <= view.width && y + scene.height * scale <= view.height;
}

/** The least move that shows `box`, or its top left corner if it is too large. */
export function reach(camera: Camera, box: Rectangle, view: Size): Camera {
  const shift = (start: number, length: number, room: number) =>
    Math.max(GRIP / 2 - start, Math.min(0, room - GRIP / 2 - start - length * camera.scale));
  return {
    x: camera.x + shift(camera.x + box.x * camera.scale, box.width, view.width),
    y: camera.y + shift(camera.y + box.y * camera.scale, box.height, view.height),
    scale: camera.scale,
  };
}

/** Shift left until the right side of `box` shows, as far as its left side allows. */
function showSides(camera: Camera, box: Rectangle, view: Size): Camera {
  const left = camera.x + box.x * camera.scale;
  const excess = left + box.width * camera.scale - (view.width - MARGIN);
  return { ...camera, x: camera.x - Math.max(0, Math.min(excess, left - MARGIN)) };
}
