// src/dom.ts
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) element.append(child);
  return element;
}
function html(tag, attributes, children = []) {
  return fill(document.createElement(tag), attributes, children);
}
function svg(tag, attributes, children = []) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// src/scene.ts
function findBox(scene, id) {
  return scene.boxes.find((box) => box.id === id);
}
function boxesIn(scene, area) {
  return scene.boxes.filter(
    (box) => ["node", "cast", "closed"].includes(box.kind) && box.x < area.x + area.width && area.x < box.x + box.width && box.y < area.y + area.height && area.y < box.y + box.height
  );
}

// src/camera.ts
var MARGIN = 8;
var READABLE = 0.66;
var LARGEST = 4;
var GRIP = 60;
var clamp = (value, low, high) => Math.min(Math.max(value, low), high);
function toScene(camera, [x, y]) {
  return [(x - camera.x) / camera.scale, (y - camera.y) / camera.scale];
}
function fittingScale(scene, view) {
  return Math.min(1.15, (view.width - 2 * MARGIN) / scene.width, (view.height - 2 * MARGIN) / scene.height);
}
function centred([x, y], scale, view) {
  return { x: view.width / 2 - x * scale, y: view.height / 2 - y * scale, scale };
}
function whole(scene, view) {
  return centred([scene.width / 2, scene.height / 2], fittingScale(scene, view), view);
}
function opening(scene, view) {
  if (fittingScale(scene, view) >= READABLE) return whole(scene, view);
  const scale = clamp((view.width - 2 * MARGIN) / scene.width, READABLE, 0.85);
  const top = scene.boxes.filter((box) => box.kind !== "open" && box.y * scale < view.height);
  const left = Math.min(...top.map((box) => box.x));
  const right = Math.max(...top.map((box) => box.x + box.width));
  return { x: view.width / 2 - (left + right) / 2 * scale, y: MARGIN, scale };
}
function zoom(camera, factor, around, scene, view) {
  const scale = clamp(camera.scale * factor, Math.min(0.3, fittingScale(scene, view)), LARGEST);
  const [x, y] = toScene(camera, around);
  return { x: around[0] - x * scale, y: around[1] - y * scale, scale };
}
function pan(camera, dx, dy, scene, view) {
  return {
    x: clamp(camera.x + dx, GRIP - scene.width * camera.scale, view.width - GRIP),
    y: clamp(camera.y + dy, GRIP - scene.height * camera.scale, view.height - GRIP),
    scale: camera.scale
  };
}
function canScroll(camera, dx, dy, scene, view) {
  const more = (delta, start, length, room) => delta < 0 ? start < 0 : start + length * camera.scale > room;
  return Math.abs(dx) > Math.abs(dy) ? more(dx, camera.x, scene.width, view.width) : more(dy, camera.y, scene.height, view.height);
}
function follow(camera, last, next, view) {
  if (next.focus === "root") return opening(next, view);
  const focus = findBox(next, next.focus);
  if (focus) return centred(middle(focus), Math.max(camera.scale, 0.9), view);
  const now = new Map(next.boxes.filter((box) => box.kind !== "flag").map((box) => [box.id, box]));
  const [x, y] = toScene(camera, [view.width / 2, view.height / 2]);
  const distance = (box) => Math.hypot(middle(box)[0] - x, middle(box)[1] - y);
  const lasting = last.boxes.filter((box) => box.kind !== "open" && box.kind !== "flag" && now.has(box.id));
  const before = findBox(last, next.anchor) ?? lasting.sort((a, b) => distance(a) - distance(b))[0];
  const after = before && now.get(before.id);
  if (!after) return opening(next, view);
  const dx = next.anchor ? before.x - after.x : middle(before)[0] - middle(after)[0];
  const moved = pan(camera, dx * camera.scale, (before.y - after.y) * camera.scale, next, view);
  if (next.anchor) return showSides(moved, after, view);
  const isCut = showsAll(camera, last, view) && !showsAll(moved, next, view);
  return isCut && fittingScale(next, view) >= READABLE ? whole(next, view) : moved;
}
function showsAll({ x, y, scale }, scene, view) {
  return x >= 0 && y >= 0 && x + scene.width * scale <= view.width && y + scene.height * scale <= view.height;
}
function middle(box) {
  return [box.x + box.width / 2, box.y + box.height / 2];
}
function showSides(camera, box, view) {
  const left = camera.x + box.x * camera.scale;
  const excess = left + box.width * camera.scale - (view.width - MARGIN);
  return { ...camera, x: camera.x - Math.max(0, Math.min(excess, left - MARGIN)) };
}

// src/gestures.ts
var SLACK = 4;
var DOUBLE_CLICK_MS = 450;
var ZOOM_STEP = 1.25;
function listen(stage, send) {
  const { element } = stage;
  const click = clicker(stage, send);
  element.setAttribute("data-lm-suppress-shortcuts", "true");
  element.addEventListener("mousedown", (event) => {
    event.stopPropagation();
    event.preventDefault();
    element.focus({ preventScroll: true });
  });
  element.addEventListener("pointerdown", (event) => {
    if (event.button === 0 && event.isPrimary) drag(stage, event, send, click);
  });
  element.addEventListener("wheel", (event) => wheel(stage, event), { passive: false });
  element.addEventListener("keydown", (event) => key(stage, event, send));
}
function between([x0, y0], [x1, y1]) {
  return { x: Math.min(x0, x1), y: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) };
}
function drag(stage, down, send, click) {
  const { element } = stage;
  const start = stage.locate(down);
  const band = svg("rect", { class: "onnxlab-band" });
  const ended = new AbortController();
  const options = { signal: ended.signal };
  let last = start;
  let moved = false;
  const end = () => {
    ended.abort();
    band.remove();
  };
  const move = (event) => {
    const now = stage.locate(event);
    moved ||= Math.hypot(now[0] - start[0], now[1] - start[1]) > SLACK;
    if (!moved) return;
    if (down.shiftKey) {
      for (const [name, value] of Object.entries(between(start, now))) band.setAttribute(name, String(value));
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
function clicker(stage, send) {
  let previous = { id: "", time: 0 };
  return (event) => {
    const target = event.target;
    const box = findBox(stage.scene, target.closest(".onnxlab-box")?.dataset.id ?? null);
    const extend = event.shiftKey || event.ctrlKey || event.metaKey;
    const isDouble = !extend && box?.id === previous.id && event.timeStamp - previous.time < DOUBLE_CLICK_MS;
    previous = { id: isDouble ? "" : box?.id ?? "", time: event.timeStamp };
    if (box && target.matches(".onnxlab-sign")) {
      if (!isDouble) send({ type: "toggle", ids: [box.id] });
    } else if (isDouble && (box.kind === "open" || box.kind === "closed")) {
      send({ type: "pick", ids: [], mode: "replace" });
      send({ type: "toggle", ids: [box.id] });
    } else {
      const isBackground = !box || box.kind === "open" && !target.matches(".onnxlab-header");
      send({ type: "pick", ids: isBackground ? [] : [box.id], mode: extend ? "toggle" : "replace" });
    }
  };
}
function wheel(stage, event) {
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
function key(stage, event, send) {
  const actions = {
    "+": () => stage.zoomBy(ZOOM_STEP),
    "=": () => stage.zoomBy(ZOOM_STEP),
    "-": () => stage.zoomBy(1 / ZOOM_STEP),
    "0": () => stage.fit(),
    ArrowUp: () => stage.panBy(0, 60),
    ArrowDown: () => stage.panBy(0, -60),
    ArrowLeft: () => stage.panBy(60, 0),
    ArrowRight: () => stage.panBy(-60, 0),
    Escape: () => send({ type: "pick", ids: [], mode: "replace" })
  };
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  action();
  event.preventDefault();
  event.stopPropagation();
}

// src/controls.ts
function button(text, title, press, pressed) {
  const state = pressed === void 0 ? {} : { "aria-pressed": String(pressed) };
  const element = html("button", { type: "button", title, ...state }, [text]);
  element.addEventListener("click", press);
  return element;
}
var cluster = (...buttons) => html("span", { class: "onnxlab-cluster" }, buttons);
function controls(stage, send) {
  const { colourings, colouring, shapes } = stage.scene;
  const measuredBy = { error: "Compare", time: "Profile" };
  const colours = ["dtype", "error", "time"].map((name) => {
    const known = colourings.includes(name);
    const title = known ? `Colour by ${name}` : `Press ${measuredBy[name]} to colour by ${name}`;
    const element = button(name, title, () => send({ type: "colouring", name }), name === colouring);
    element.toggleAttribute("disabled", !known);
    return element;
  });
  return [
    cluster(
      button("\u2212", "Zoom out", () => stage.zoomBy(1 / ZOOM_STEP)),
      button("+", "Zoom in", () => stage.zoomBy(ZOOM_STEP)),
      button("Fit", "Show all that is open", () => stage.fit()),
      button("Overview", "Close the groups again", () => send({ type: "reset" }))
    ),
    cluster(
      button(
        "Shape nodes",
        "Show the nodes that only compute shapes",
        () => send({ type: "shapes", shown: !shapes }),
        shapes
      )
    ),
    cluster(...colours)
  ];
}
function legend(scene) {
  const keys = scene.legend.map(([meaning, fill2]) => {
    const swatch = html("i", {});
    swatch.style.background = fill2;
    return html("span", {}, [swatch, meaning]);
  });
  return [html("b", {}, [scene.title]), ...keys];
}

// src/graph.css
var graph_default = '.onnxlab-graph {\n  display: flex;\n  flex: 1;\n  flex-direction: column;\n  min-width: 0;\n}\n\n.onnxlab-stage {\n  flex: 1;\n  width: 100%;\n  min-height: 0;\n  font-family: Helvetica, Arial, sans-serif;\n  cursor: grab;\n  user-select: none;\n  touch-action: none;\n  outline: none;\n}\n\n.onnxlab-stage text {\n  font-size: 10.5px;\n  dominant-baseline: central;\n  pointer-events: none;\n}\n\n.onnxlab-stage text[data-style="title"] {\n  font-size: 12px;\n  font-weight: 600;\n}\n\n.onnxlab-stage text[data-style="badge"] {\n  text-anchor: end;\n}\n\n.onnxlab-stage text[data-style="flag"] {\n  font-weight: 600;\n  text-anchor: middle;\n}\n\n.onnxlab-line {\n  fill: none;\n  stroke: #8793a1;\n  stroke-width: 1.2;\n  stroke-linejoin: round;\n  pointer-events: none;\n}\n\n.onnxlab-lit {\n  stroke: var(--onnxlab-accent);\n  stroke-width: 1.8;\n}\n\n.onnxlab-shape {\n  stroke: #8793a1;\n  stroke-width: 0.8;\n}\n\n.onnxlab-box:not([data-kind="open"]),\n.onnxlab-header {\n  cursor: pointer;\n}\n\n.onnxlab-box[data-kind="open"] {\n  fill: var(--onnxlab-soft);\n}\n\n.onnxlab-header,\n.onnxlab-sign {\n  fill: transparent;\n}\n\n.onnxlab-sign {\n  cursor: pointer;\n}\n\n.onnxlab-sign:hover {\n  fill: #8793a155;\n}\n\n.onnxlab-box[data-flagged="true"] > .onnxlab-shape {\n  stroke: #d6301f;\n  stroke-width: 2.5;\n  filter: drop-shadow(0 0 6px #d6301f);\n}\n\n.onnxlab-box[data-selected="all"] > .onnxlab-shape {\n  stroke: var(--onnxlab-accent);\n  stroke-width: 3;\n}\n\n.onnxlab-box[data-kind="flag"] > .onnxlab-shape {\n  stroke: #fff;\n  stroke-width: 1;\n}\n\n.onnxlab-box[data-selected="some"][data-kind="closed"] > .onnxlab-shape {\n  stroke: var(--onnxlab-accent);\n  stroke-width: 2.5;\n  stroke-dasharray: 5 3;\n}\n\n.onnxlab-band {\n  fill: var(--onnxlab-accent);\n  fill-opacity: 0.12;\n  stroke: var(--onnxlab-accent);\n}\n\n.onnxlab-bar,\n.onnxlab-legend {\n  display: flex;\n  flex-wrap: wrap;\n  gap: 4px 10px;\n  padding: 5px 8px;\n  font-size: 11px;\n}\n\n.onnxlab-cluster {\n  display: inline-flex;\n  overflow: hidden;\n  border: 1px solid var(--onnxlab-border);\n  border-radius: 4px;\n}\n\n.onnxlab-cluster:last-child {\n  margin-left: auto;\n}\n\n.onnxlab-cluster > button {\n  min-width: 24px;\n  padding: 3px 7px;\n  font: inherit;\n  color: inherit;\n  cursor: pointer;\n  background: none;\n  border: none;\n}\n\n.onnxlab-cluster > button:disabled {\n  cursor: default;\n  opacity: 0.4;\n}\n\n.onnxlab-cluster > button:enabled:hover {\n  background: #8793a133;\n}\n\n.onnxlab-cluster > button[aria-pressed="true"]:enabled {\n  font-weight: 600;\n  background: #8793a155;\n}\n\n.onnxlab-legend i {\n  display: inline-block;\n  width: 10px;\n  height: 10px;\n  margin-right: 4px;\n  vertical-align: -2px;\n  border: 1px solid #8793a1;\n  border-radius: 2px;\n}\n';

// src/panels.css
var panels_default = "/* The ipywidgets around the graph. Jupyter's variables carry its theme; the fallbacks serve other hosts. */\n.onnxlab {\n  --onnxlab-accent: var(--jp-brand-color1, #1976d2);\n  --onnxlab-border: var(--jp-border-color2, #d5d9de);\n  --onnxlab-soft: var(--jp-ui-font-color2, #5f6b78);\n  container-type: inline-size;\n  width: 100%;\n  font-family: var(--jp-ui-font-family, sans-serif);\n  color: var(--jp-ui-font-color1, #17202a);\n  background: var(--jp-layout-color1, #fff);\n  border: 1px solid var(--onnxlab-border);\n  border-radius: 6px;\n}\n\n.onnxlab .onnxlab-row {\n  flex: none;\n  overflow: visible;\n}\n\n.onnxlab .onnxlab-toolbar {\n  gap: 0 12px;\n  padding: 4px;\n  border-bottom: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab .jupyter-button {\n  border-radius: 4px;\n}\n\n.onnxlab .widget-dropdown > select {\n  appearance: auto;\n  background-image: none;\n}\n\n.onnxlab .onnxlab-body {\n  height: 580px;\n  min-height: 320px;\n  overflow: hidden;\n  resize: vertical;\n}\n\n.onnxlab .onnxlab-side {\n  flex: 0 0 clamp(250px, 34%, 420px);\n  overflow: hidden;\n  border-left: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab .onnxlab-result,\n.onnxlab .onnxlab-inspector {\n  padding: 4px 8px 8px;\n  overflow: hidden auto;\n}\n\n.onnxlab .onnxlab-result {\n  flex: none;\n  max-height: 78%;\n  border-bottom: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab .onnxlab-inspector {\n  flex: 1;\n}\n\n.onnxlab .onnxlab-text {\n  flex: none;\n  max-width: 100%;\n  height: auto;\n  margin: 0 2px;\n}\n\n.onnxlab .onnxlab-text > div {\n  min-width: 0;\n  font-size: 12px;\n}\n\n.onnxlab .onnxlab-title {\n  justify-content: space-between;\n}\n\n.onnxlab .onnxlab-close {\n  height: 20px;\n  padding: 0 6px;\n  font-size: 16px;\n  line-height: 20px;\n  background: none;\n}\n\n.onnxlab-heading {\n  margin-top: 8px;\n  font-size: 11px;\n  font-weight: 600;\n  color: var(--onnxlab-soft);\n}\n\n.onnxlab-title .onnxlab-heading {\n  margin-top: 0;\n}\n\n.onnxlab-text table {\n  width: 100%;\n}\n\n.onnxlab-inspector td:first-child {\n  width: 30%;\n}\n\n.onnxlab-text pre {\n  margin: 4px 0;\n  overflow-x: auto;\n  font-size: 11px;\n  line-height: 1.4;\n  white-space: pre;\n  user-select: all;\n}\n\n.onnxlab-doc {\n  white-space: pre-wrap;\n}\n\n.onnxlab-error {\n  padding: 4px 8px;\n  margin: 4px 0;\n  background: #d6301f1c;\n  border-left: 3px solid #d6301f;\n}\n\n.onnxlab .onnxlab-source textarea {\n  font-family: var(--jp-code-font-family, monospace);\n}\n\n.onnxlab .onnxlab-status .jupyter-button {\n  height: 20px;\n  margin: 0 8px;\n  line-height: 20px;\n}\n\n.onnxlab .onnxlab-status {\n  padding: 4px 8px;\n  margin: 0;\n  border-top: 1px solid var(--onnxlab-border);\n}\n\n@container (max-width: 560px) {\n  .onnxlab .onnxlab-body {\n    flex-direction: column;\n    height: 760px;\n  }\n\n  .onnxlab .onnxlab-side {\n    flex: 0 0 300px;\n    border-top: 1px solid var(--onnxlab-border);\n    border-left: none;\n  }\n}\n";

// src/paint.ts
var ARROW = 5;
function paint(scene) {
  const boxes = (open) => scene.boxes.filter((box) => box.kind === "open" === open).map(paintBox);
  return [svg("g", {}, boxes(true)), svg("g", {}, scene.lines.map(paintLine)), svg("g", {}, boxes(false))];
}
function mark(world, marks) {
  for (const box of world.querySelectorAll(".onnxlab-box")) {
    box.dataset.selected = marks[box.dataset.id ?? ""] ?? "none";
  }
  for (const line of world.querySelectorAll(".onnxlab-line")) {
    const touches = [line.dataset.source, line.dataset.target].some((id) => marks[id ?? ""] === "all");
    line.classList.toggle("onnxlab-lit", touches);
    if (touches) line.parentNode?.append(line);
  }
}
function pathOf(points) {
  let [x0, y0] = points[0] ?? [0, 0];
  let path = `M${x0} ${y0}`;
  let back = -ARROW;
  for (const [x, y] of points.slice(1)) {
    const middle2 = (y0 + y) / 2;
    path += x === x0 ? `V${y}` : `C${x0} ${middle2} ${x} ${middle2} ${x} ${y}`;
    back = y < y0 ? ARROW : -ARROW;
    [x0, y0] = [x, y];
  }
  return `${path}m-3 ${back}l3 ${-back}l3 ${back}`;
}
function paintLine({ source, target, points }) {
  return svg("path", { class: "onnxlab-line", d: pathOf(points), "data-source": source, "data-target": target });
}
function paintBox(box) {
  const { width, height } = box;
  const parts = [
    svg("title", {}, [box.name]),
    svg("rect", { class: "onnxlab-shape", width, height, rx: box.radius, fill: box.fill }),
    ...box.labels.map(([text, x, y, style]) => svg("text", { x, y, "data-style": style }, [text]))
  ];
  if (box.kind === "open") parts.push(svg("rect", { class: "onnxlab-header", width, height: 24 }));
  if (box.kind === "open" || box.kind === "closed") {
    const tip = svg("title", {}, [box.kind === "open" ? "Close this group" : "Open this group"]);
    parts.push(svg("rect", { class: "onnxlab-sign", x: 2, y: 2, width: 22, height: 22, rx: 4 }, [tip]));
  }
  const attributes = { "data-id": box.id, "data-kind": box.kind, "data-flagged": String(box.flagged), fill: box.ink };
  return svg("g", { class: "onnxlab-box", transform: `translate(${box.x} ${box.y})`, ...attributes }, parts);
}

// src/stage.ts
var Stage = class {
  constructor(scene) {
    this.scene = scene;
    this.world.replaceChildren(...paint(scene));
  }
  scene;
  world = svg("g", {});
  element = svg("svg", { class: "onnxlab-stage", tabindex: 0, "aria-label": "The model's graph" }, [
    this.world
  ]);
  camera = { x: 0, y: 0, scale: 1 };
  /** `undefined` until the element is in the page and has a size. */
  measured;
  get view() {
    return this.measured ?? { width: 0, height: 0 };
  }
  /** Gives whether the stage can be seen. */
  measure() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !height) return false;
    const before = this.measured;
    this.measured = { width, height };
    if (before) {
      this.panBy((width - before.width) / 2, 0);
    } else {
      const camera = opening(this.scene, this.view);
      this.look(this.scene.focus ? follow(camera, this.scene, this.scene, this.view) : camera);
    }
    return true;
  }
  show(scene) {
    if (this.measured) this.look(follow(this.camera, this.scene, scene, this.view));
    this.scene = scene;
    this.world.replaceChildren(...paint(scene));
  }
  mark(marks) {
    mark(this.world, marks);
  }
  fit() {
    this.look(whole(this.scene, this.view));
  }
  panBy(dx, dy) {
    this.look(pan(this.camera, dx, dy, this.scene, this.view));
  }
  zoomBy(factor, around = [this.view.width / 2, this.view.height / 2]) {
    this.look(zoom(this.camera, factor, around, this.scene, this.view));
  }
  /** Where an event happened, from the stage's top left corner. */
  locate(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }
  look(camera) {
    this.camera = camera;
    this.world.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  }
};

// src/index.ts
function render({ model, el }) {
  const send = (message) => model.send(message);
  const stage = new Stage(model.get("scene"));
  const bar = html("div", { class: "onnxlab-bar" });
  const keys = html("div", { class: "onnxlab-legend" });
  const mark2 = () => stage.mark(model.get("marks"));
  const surround = () => {
    bar.replaceChildren(...controls(stage, send));
    keys.replaceChildren(...legend(stage.scene));
    mark2();
  };
  const show = () => {
    stage.show(model.get("scene"));
    surround();
  };
  const observer = new ResizeObserver(() => {
    if (stage.measure()) el.setAttribute("data-onnxlab-drawn", "");
  });
  el.classList.add("onnxlab-graph", "tex2jax_ignore", "mathjax_ignore");
  el.append(html("style", {}, [graph_default, panels_default]), bar, stage.element, keys);
  surround();
  listen(stage, send);
  observer.observe(stage.element);
  model.on("change:scene", show);
  model.on("change:marks", mark2);
  return () => {
    observer.disconnect();
    model.off("change:scene", show);
    model.off("change:marks", mark2);
  };
}
var index_default = { render };
export {
  index_default as default
};
