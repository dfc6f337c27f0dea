/** What the pointer and the wheel do on the stage. */

import { canScroll, toScene } from "./camera";
import { html } from "./dom";
import { boxesIn, findBox, type Point, type Rectangle, type Send } from "./scene";
import type { Stage } from "./stage";

const SLACK = 4;
const DOUBLE_CLICK_MS = 450;

export function listen(stage: Stage, send: Send): void {
  const { element } = stage;
  const click = clicker(stage, send);
  // Jupyter would take a shift-click for a choice of cells, and move the focus to its cell.
  element.addEventListener("mousedown", (event) => {
    event.stopPropagation();
    event.preventDefault();
    element.focus({ preventScroll: true });
  });
  element.addEventListener("pointerdown", (event) => {
    if (event.button === 0 && event.isPrimary) drag(stage, event, send, click);
  });
  element.addEventListener("wheel", (event) => wheel(stage, event), { passive: false });
  element.addEventListener("pointerover", (event) => {
    const box = (event.target as Element).closest<SVGElement>(".onnxlab-box");
    if (!event.buttons) stage.painting.light(box?.dataset.id);
  });
  element.addEventListener("pointerleave", () => stage.painting.light());
}

function between([x0, y0]: Point, [x1, y1]: Point): Rectangle {
  return { x: Math.min(x0, x1), y: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) };
}

function drag(stage: Stage, down: PointerEvent, send: Send, click: (event: PointerEvent) => void): void {
  const { element } = stage;
  const start = stage.locate(down);
  const band = html("div", { class: "onnxlab-band" });
  const ended = new AbortController();
  const options = { signal: ended.signal };
  let last = start;
  let moved = false;
  const end = () => {
    ended.abort();
    band.remove();
  };
  const move = (event: PointerEvent) => {
    const now = stage.locate(event);
    moved ||= Math.hypot(now[0] - start[0], now[1] - start[1]) > SLACK;
    if (!moved) return;
    if (down.shiftKey) {
      const { x, y, width, height } = between(start, now);
      Object.assign(band.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
      element.append(band);
    } else {
      stage.panBy(now[0] - last[0], now[1] - last[1]);
    }
    last = now;
  };
  const up = () => {
    end();
    if (!moved) {
      click(down);
    } else if (down.shiftKey) {
      const area = between(toScene(stage.camera, start), toScene(stage.camera, last));
      send({ type: "pick", ids: boxesIn(stage.scene, area).map((box) => box.id), mode: "add" });
    }
  };
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", move, options);
  element.addEventListener("pointerup", up, options);
  element.addEventListener("pointercancel", end, options);
}

/** Counts double clicks itself: the browser's own go to the element that captured the pointer, not to the box. */
function clicker(stage: Stage, send: Send): (event: PointerEvent) => void {
  let previous = { id: "", time: 0 };
  return (event) => {
    const target = event.target as Element;
    const box = findBox(stage.scene, target.closest<SVGElement>(".onnxlab-box")?.dataset.id ?? null);
    const extend = event.shiftKey || event.ctrlKey || event.metaKey;
    const isDouble = !extend && box?.id === previous.id && event.timeStamp - previous.time < DOUBLE_CLICK_MS;
    previous = { id: isDouble ? "" : (box?.id ?? ""), time: event.timeStamp };
    if (box && target.matches(".onnxlab-sign")) {
      if (!isDouble) send({ type: "toggle", ids: [box.id] });
    } else if (isDouble) {
      // The first click selected the group. Left so, the next cast would take in that group alone.
      if (box.kind === "open" || box.kind === "closed") send({ type: "pick", ids: [], mode: "replace" });
      send({ type: "toggle", ids: [box.id] });
    } else {
      const isBackground = !box || (box.kind === "open" && !target.matches(".onnxlab-header"));
      stage.cursor = isBackground ? null : box.id;
      send({ type: "pick", ids: isBackground ? [] : [box.id], mode: extend ? "toggle" : "replace" });
    }
  };
}

/** A plain wheel scrolls the page, unless the graph has been clicked and has more to show that way. */
function wheel(stage: Stage, event: WheelEvent): void {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  if (event.ctrlKey || event.metaKey) {
    stage.zoomBy(Math.exp(-Math.max(-30, Math.min(dy, 30)) / 130), stage.locate(event));
  } else if (stage.element.matches(":focus") && canScroll(stage.camera, dx, dy, stage.scene, stage.view)) {
    stage.panBy(-dx, -dy);
  } else {
    return;
  }
  event.preventDefault();
}
