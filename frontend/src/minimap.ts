/** All that is open, in small, while it does not fit the view. A click or a drag goes there. */

import { showsAll, toScene } from "./camera";
import { html } from "./dom";
import type { Marks, Scene } from "./scene";
import type { Stage } from "./stage";

const LARGEST = { width: 110, height: 170 };
const SMALLEST = 44;

export function minimap(stage: Stage): HTMLElement {
  const canvas = html("canvas", {});
  const frame = html("div", { class: "onnxlab-window" });
  const element = html("div", { class: "onnxlab-minimap onnxlab-card", hidden: "" }, [canvas, frame]);
  let painted: [Scene?, Marks?] = [];
  stage.watchers.push(() => {
    const { scene, marks, camera, view } = stage;
    element.hidden = !view.width || showsAll(camera, scene, view);
    if (element.hidden) return;
    if (painted[0] !== scene || painted[1] !== marks) paint(canvas, scene, marks);
    painted = [scene, marks];
    const [x, y] = toScene(camera, [0, 0]);
    const share = (part: number, whole: number) => `${(100 * part) / whole}%`;
    Object.assign(frame.style, {
      left: share(x, scene.width),
      top: share(y, scene.height),
      width: share(view.width / camera.scale, scene.width),
      height: share(view.height / camera.scale, scene.height),
    });
  });
  const go = (event: PointerEvent) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const { scene, camera, view } = stage;
    const x = ((event.clientX - left) / width) * scene.width;
    const y = ((event.clientY - top) / height) * scene.height;
    stage.panBy(view.width / 2 - x * camera.scale - camera.x, view.height / 2 - y * camera.scale - camera.y);
  };
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    go(event);
  });
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && go(event));
  return element;
}

/** The axes have scales of their own, since a model is far taller than wide. */
function paint(canvas: HTMLCanvasElement, scene: Scene, marks: Marks): void {
  const scale = Math.min(LARGEST.width / scene.width, LARGEST.height / scene.height);
  const [width, height] = [Math.max(SMALLEST, scene.width * scale), Math.max(SMALLEST, scene.height * scale)];
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  if (!context) return;
  const [kx, ky] = [canvas.width / scene.width, canvas.height / scene.height];
  const stands = (box: Scene["boxes"][number]) => box.kind !== "open" && (box.flagged || box.id in marks);
  for (const box of [...scene.boxes.filter((box) => !stands(box)), ...scene.boxes.filter(stands)]) {
    const least = (stands(box) ? 3 : 0.6) * devicePixelRatio;
    const selected = stands(box) && !box.flagged;
    context.fillStyle = box.kind === "open" ? "#8793a118" : selected ? "#1976d2" : box.face[6];
    context.fillRect(box.x * kx, box.y * ky, Math.max(least, box.width * kx), Math.max(least, box.height * ky));
  }
}
