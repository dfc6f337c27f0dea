/** The groups around the selection or, without one, around the middle of the view. A click shows one by itself. */

import { toScene } from "./camera";
import { button } from "./controls";
import { html } from "./dom";
import type { Box, Crumb, Send } from "./scene";
import type { Stage } from "./stage";

export function crumbs(stage: Stage, send: Send): HTMLElement {
  const element = html("nav", { class: "onnxlab-crumbs", "aria-label": "Groups around the view" });
  let shown = "";
  stage.watchers.push(() => {
    const { trail, partial } = stage.scene;
    const all = [...trail, ...framesAround(stage)];
    if (shown === JSON.stringify([all, trail.length, partial])) return;
    shown = JSON.stringify([all, trail.length, partial]);
    const buttons = all.map(([id, title], index) => {
      const enter = () => {
        stage.element.focus({ preventScroll: true });
        send({ type: "enter", id });
      };
      return button(
        title,
        index ? `Show only ${title}` : "Show the whole model",
        enter,
        index === trail.length - 1 && !partial,
      );
    });
    element.replaceChildren(...buttons, ...(partial ? [html("b", {}, ["neighbourhood"])] : []));
    element.scrollLeft = element.scrollWidth;
  });
  return element;
}

function framesAround(stage: Stage): Crumb[] {
  if (stage.scene.partial) return [];
  const frames = stage.scene.boxes.filter((box) => box.kind === "open");
  const box = stage.current;
  const [x, y] = box ? [box.x + 1, box.y + 1] : toScene(stage.camera, [stage.view.width / 2, stage.view.height / 2]);
  const holds = (frame: Box) =>
    frame.x <= x && x <= frame.x + frame.width && frame.y <= y && y <= frame.y + frame.height;
  return frames.filter(holds).map((frame) => [frame.id, frame.labels[1]?.[0] ?? frame.name]);
}
