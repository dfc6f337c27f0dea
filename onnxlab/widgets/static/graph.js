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

// src/commands.ts
var ZOOM_STEP = 1.25;
function commands(stage, send, find, help) {
  const tell = (message) => () => send(message);
  const grow = (key, title, rule) => {
    return { key, title, menu: "Select", run: tell({ type: "grow", rule }) };
  };
  const offline = true;
  return [
    { key: "/", title: "Search", offline, run: find },
    grow("u", "Upstream", "upstream"),
    grow("d", "Downstream", "downstream"),
    grow("b", "Between the selected nodes", "between"),
    grow("o", "Same operator", "operator"),
    grow("r", "Same place in every repeated block", "twins"),
    grow("a", "All", "all"),
    { key: "Escape", title: "None", menu: "Select", run: tell({ type: "pick", ids: [], mode: "replace" }), offline },
    { key: "f", title: "Focus on the selection", menu: "View", run: tell({ type: "focus" }) },
    { key: "Backspace", title: "Out of the focus or the group", menu: "View", offline, run: () => leave(stage, send) },
    { key: "e", title: "Open all groups in the selection", menu: "View", run: tell({ type: "expand" }) },
    { key: "h", title: "Overview", menu: "View", offline, run: tell({ type: "reset" }) },
    { key: "s", title: "Shape nodes", menu: "View", run: () => send({ type: "shapes", shown: !stage.scene.shapes }) },
    { key: "c", title: "Next colouring", run: () => send({ type: "colouring", name: nextColouring(stage) }) },
    { key: "+", title: "Zoom in", offline, run: () => stage.zoomBy(ZOOM_STEP) },
    { key: "-", title: "Zoom out", offline, run: () => stage.zoomBy(1 / ZOOM_STEP) },
    { key: "0", title: "Fit", offline, run: () => stage.fit() },
    { key: "z", title: "Undo", run: tell({ type: "undo" }) },
    { key: "y", title: "Redo", run: tell({ type: "redo" }) },
    { key: "?", title: "Keys and gestures", menu: "View", offline, run: help }
  ];
}
function nextColouring({ scene: { colourings, colouring } }) {
  return colourings[(colourings.indexOf(colouring) + 1) % colourings.length] ?? colouring;
}
function leave(stage, send) {
  const { trail, partial } = stage.scene;
  const around = stage.scene.boxes.find((box) => box.kind === "open" && box.id === stage.current?.parent);
  if (around && !partial) {
    stage.cursor = around.id;
    stage.reach(around);
    send({ type: "pick", ids: [around.id], mode: "replace" });
  } else if (partial || trail.length > 1) {
    send({ type: "enter", id: partial ? "root" : trail.at(-2)?.[0] ?? "root" });
  }
}

// src/scene.ts
function findBox(scene, id) {
  return scene.boxes.find((box) => box.id === id);
}
function middle(box) {
  return [box.x + box.width / 2, box.y + box.height / 2];
}
function boxesIn(scene, area) {
  return scene.boxes.filter(
    (box) => ["node", "cast", "closed"].includes(box.kind) && box.x < area.x + area.width && area.x < box.x + box.width && box.y < area.y + area.height && area.y < box.y + box.height
  );
}

// src/walk.ts
function step(scene, from, way) {
  const [x, y] = middle(from);
  const distance = (box) => Math.abs(middle(box)[0] - x) + 3 * Math.abs(middle(box)[1] - y);
  return candidates(scene, from, way).sort((a, b) => distance(a) - distance(b))[0];
}
function candidates(scene, from, way) {
  const boxes = scene.boxes.filter((box) => box.kind !== "flag" && box !== from);
  if (way === "ArrowLeft" || way === "ArrowRight") {
    const sign = way === "ArrowLeft" ? -1 : 1;
    const isBeside = (box) => box.y < from.y + from.height && from.y < box.y + box.height;
    return boxes.filter((box) => box.kind !== "open" && isBeside(box) && sign * (box.x - from.x) > 0);
  }
  if (from.kind === "open") {
    const next = way === "ArrowDown" ? boxes.find((box) => box.parent === from.id) : void 0;
    const above = boxes.filter((box) => box.kind !== "open" && box.y < from.y);
    return next ? [next] : above;
  }
  const [near, far] = way === "ArrowDown" ? ["source", "target"] : ["target", "source"];
  const ids = new Set(scene.lines.filter((line) => line[near] === from.id).map((line) => line[far]));
  return boxes.filter((box) => ids.has(box.id));
}

// src/keys.ts
var PANS = {
  ArrowUp: [0, 60],
  ArrowDown: [0, -60],
  ArrowLeft: [60, 0],
  ArrowRight: [-60, 0]
};
var GESTURES = [
  ["Click", "Select; with Shift, add or remove"],
  ["Shift-drag", "Select all in a box"],
  ["Double-click, Enter", "Open or close a group"],
  ["Drag", "Pan"],
  ["Ctrl-wheel", "Zoom"],
  ["Home", "Select the first box"],
  ["Arrows", "Walk along the lines; with Shift, add"]
];
function keyName(key) {
  return { Escape: "Esc", Backspace: "\u232B" }[key] ?? key.toUpperCase();
}
function keySheet(commands2) {
  const titled = commands2.map(({ key, title, menu: menu2 }) => [keyName(key), menu2 === "Select" ? `Select: ${title}` : title]);
  const rows = [...GESTURES, ...titled].map(
    ([key = "", title = ""]) => html("div", {}, [html("kbd", {}, [key]), html("span", {}, [title])])
  );
  return html("div", { class: "onnxlab-sheet onnxlab-card", hidden: "" }, rows);
}
function listenToKeys(stage, send, commands2) {
  stage.element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey && event.key === "Enter") return;
    const key = event.key === "=" ? "+" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const command = commands2.find((command2) => command2.key === key);
    if (command) command.run();
    else if (!move(stage, send, event)) return;
    event.preventDefault();
    event.stopPropagation();
  });
}
function move(stage, send, { key, shiftKey }) {
  const from = stage.current;
  if (key === "Enter") {
    if (from?.kind === "port") send({ type: "pick", ids: [from.id], mode: "replace" });
    else if (from) send({ type: "toggle", ids: [from.id] });
    return true;
  }
  if (key !== "Home" && !(key in PANS)) return false;
  if (key !== "Home" && !from) {
    stage.panBy(...PANS[key]);
    return true;
  }
  const to = from && key !== "Home" ? step(stage.scene, from, key) : stage.scene.boxes[0];
  if (to) {
    stage.cursor = to.id;
    stage.reach(to);
    send({ type: "pick", ids: [to.id], mode: shiftKey ? "add" : "replace" });
  }
  return true;
}

// src/controls.ts
var LINES = { skip: "skip path", fault: "path of the fault" };
var MEASURED_BY = { error: "Compare", time: "Profile" };
function button(text, title, press, pressed) {
  const state = pressed === void 0 ? {} : { "aria-pressed": String(pressed) };
  const element = html("button", { type: "button", title, ...state }, [text]);
  element.addEventListener("click", press);
  return element;
}
function zoomButtons(stage) {
  return html("span", { class: "onnxlab-cluster onnxlab-zoom" }, [
    button("\u2212", "Zoom out", () => stage.zoomBy(1 / ZOOM_STEP)),
    button("+", "Zoom in", () => stage.zoomBy(ZOOM_STEP)),
    button("Fit", "Show all that is open", () => stage.fit())
  ]);
}
function menu(name, commands2, stage) {
  const items = commands2.filter((command) => command.menu === name).map(({ title, key, run }) => {
    const item = button(title, "", () => {
      stage.element.focus({ preventScroll: true });
      run();
    });
    item.append(html("kbd", { "aria-hidden": "true" }, [keyName(key)]));
    return item;
  });
  const list = html("div", { class: "onnxlab-list onnxlab-card", hidden: "" }, items);
  const opener = button(name, "", () => list.toggleAttribute("hidden"));
  opener.classList.add("onnxlab-opener");
  const element = html("span", { class: "onnxlab-menu" }, [opener, list]);
  element.addEventListener("mousedown", (event) => {
    event.preventDefault();
    opener.focus({ preventScroll: true });
  });
  element.addEventListener("focusout", (event) => {
    if (!element.contains(event.relatedTarget)) list.hidden = true;
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") stage.element.focus({ preventScroll: true });
  });
  return element;
}
function colourButtons({ colourings, colouring }, send) {
  const inherited = colourings.filter((name) => name === "inherited");
  return [.../* @__PURE__ */ new Set(["op", "dtype", "error", ...inherited, "time", ...colourings])].map((name) => {
    const known = colourings.includes(name);
    const title = known ? `Colour by ${name}` : `Press ${MEASURED_BY[name]} to colour by ${name}`;
    const element = button(name, title, () => send({ type: "colouring", name }), name === colouring);
    element.toggleAttribute("disabled", !known);
    return element;
  });
}
function legend(scene, send) {
  const keys = scene.legend.map(([meaning, fill2]) => {
    const swatch = html("i", {});
    swatch.style.background = fill2;
    return html("span", {}, [swatch, meaning]);
  });
  const lines = Object.entries(LINES).filter(([kind]) => scene.lines.some((line) => line.kind === kind)).map(([kind, meaning]) => html("span", {}, [html("i", { class: `onnxlab-stroke onnxlab-${kind}` }), meaning]));
  const words = `${scene.hidden.toLocaleString("en")} shape node${scene.hidden > 1 ? "s" : ""} hidden`;
  const show = () => send?.({ type: "shapes", shown: true });
  const hint = send ? button(words, "Show them (S)", show) : html("span", {}, [words]);
  hint.classList.add("onnxlab-hidden");
  return [html("b", {}, [scene.title]), ...keys, ...lines, ...scene.hidden ? [hint] : []];
}

// src/controls.css
var controls_default = '.onnxlab-graph [hidden] {\n  display: none;\n}\n\n.onnxlab-graph button {\n  padding: 3px 7px;\n  font: inherit;\n  color: inherit;\n  white-space: nowrap;\n  cursor: pointer;\n  background: none;\n  border: none;\n  border-radius: 4px;\n}\n\n.onnxlab-graph button:where([aria-current="true"], :hover):where(:enabled) {\n  background: #8793a133;\n}\n\n.onnxlab-graph button:disabled {\n  cursor: default;\n  opacity: 0.4;\n}\n\n.onnxlab-graph kbd {\n  font: inherit;\n  color: var(--onnxlab-soft);\n}\n\n.onnxlab-card {\n  position: absolute;\n  z-index: 1;\n  background: var(--onnxlab-paper);\n  border: 1px solid var(--onnxlab-border);\n  border-radius: 6px;\n  box-shadow: 0 2px 8px #0002;\n}\n\n.onnxlab-bar,\n.onnxlab-legend {\n  display: flex;\n  flex-wrap: wrap;\n  gap: 3px 4px;\n  align-items: center;\n  padding: 5px 8px;\n}\n\n.onnxlab-bar {\n  position: relative;\n  z-index: 2;\n  padding-bottom: 0;\n}\n\n.onnxlab-search {\n  flex: 1 1 90px;\n  max-width: 300px;\n}\n\n.onnxlab-search > input {\n  box-sizing: border-box;\n  width: 100%;\n  padding: 3px 8px;\n  font: inherit;\n  color: inherit;\n  background: #8793a118;\n  border: 1px solid var(--onnxlab-border);\n  border-radius: 5px;\n  outline-color: var(--onnxlab-accent);\n}\n\n.onnxlab-menu {\n  position: relative;\n}\n\n.onnxlab-opener::after {\n  content: " \u25BE" / "";\n}\n\n.onnxlab-list {\n  top: 100%;\n  left: 0;\n  padding: 3px;\n}\n\n.onnxlab-list > :is(button, header) {\n  display: flex;\n  gap: 12px;\n  align-items: center;\n  justify-content: space-between;\n  width: 100%;\n}\n\n.onnxlab-hits {\n  left: 8px;\n  width: min(460px, 100% - 24px);\n  max-height: 280px;\n  overflow-y: auto;\n}\n\n.onnxlab-hits > header {\n  box-sizing: border-box;\n  padding: 2px 0 2px 7px;\n  color: var(--onnxlab-soft);\n}\n\n.onnxlab-graph .onnxlab-take {\n  color: var(--onnxlab-accent);\n}\n\n/* Right to left, so that a long name loses its start. */\n.onnxlab-hits span {\n  flex: 1;\n  overflow: hidden;\n  text-overflow: ellipsis;\n  text-align: left;\n  direction: rtl;\n}\n\n.onnxlab-cluster {\n  display: inline-flex;\n  overflow: hidden;\n  background: var(--onnxlab-paper);\n  border: 1px solid var(--onnxlab-border);\n  border-radius: 5px;\n}\n\n.onnxlab-graph .onnxlab-cluster > button {\n  min-width: 24px;\n  border-radius: 0;\n}\n\n.onnxlab-graph .onnxlab-cluster > button[aria-pressed="true"]:enabled {\n  font-weight: 600;\n  background: #8793a144;\n}\n\n.onnxlab-colours {\n  margin-left: auto;\n}\n\n.onnxlab-zoom {\n  position: absolute;\n  bottom: 6px;\n  left: 8px;\n}\n\n.onnxlab-crumbs {\n  display: flex;\n  flex: none;\n  align-items: center;\n  height: 26px;\n  padding: 0 5px;\n  overflow: auto hidden;\n  color: var(--onnxlab-soft);\n  scrollbar-width: none;\n  border-bottom: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab-graph .onnxlab-crumbs > * {\n  padding: 2px 3px;\n}\n\n.onnxlab-crumbs > * + *::before {\n  margin-right: 6px;\n  font-weight: normal;\n  content: "\u203A" / "";\n}\n\n.onnxlab-crumbs > [aria-pressed="true"] {\n  font-weight: 600;\n}\n\n.onnxlab-minimap {\n  right: 8px;\n  bottom: 6px;\n  overflow: hidden;\n  line-height: 0;\n  cursor: pointer;\n  touch-action: none;\n}\n\n.onnxlab-window {\n  position: absolute;\n  box-sizing: border-box;\n  min-width: 4px;\n  min-height: 4px;\n  background: #1976d218;\n  border: 1px solid var(--onnxlab-accent);\n}\n\n.onnxlab-sheet {\n  inset: 8px 8px auto;\n  max-height: calc(100% - 40px);\n  padding: 10px;\n  overflow-y: auto;\n  columns: 260px;\n}\n\n.onnxlab-sheet > div {\n  display: grid;\n  grid-template-columns: 116px 1fr;\n  padding: 1px 0;\n  break-inside: avoid;\n}\n\n.onnxlab-notice {\n  top: 8px;\n  left: 50%;\n  padding: 6px 12px;\n  border-color: #d6301f;\n  translate: -50%;\n}\n\n.onnxlab-legend {\n  column-gap: 10px;\n  font-size: 11px;\n  border-top: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab-graph .onnxlab-legend .onnxlab-hidden {\n  height: auto;\n  padding: 0 4px;\n  margin-left: auto;\n  font-size: 11px;\n  color: var(--onnxlab-soft);\n  border: none;\n}\n\n.onnxlab-legend i {\n  display: inline-block;\n  width: 10px;\n  height: 10px;\n  margin-right: 4px;\n  vertical-align: -2px;\n  border: 1px solid #8793a1;\n  border-radius: 2px;\n}\n\n.onnxlab-legend i.onnxlab-stroke {\n  height: 0;\n  vertical-align: 3px;\n  border-color: #9a6fd0;\n}\n\n.onnxlab-legend i.onnxlab-fault {\n  border-color: #d6301f;\n  border-width: 1.5px;\n}\n';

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
  const focus = findBox(next, next.focus);
  if (!focus) return next.focus ? opening(next, view) : hold(camera, last, next, view);
  if (fittingScale(next, view) >= 0.9) return whole(next, view);
  const still = hold(camera, last, next, view);
  const shifted = reach(still, focus, view);
  if (shifted.x === still.x && shifted.y === still.y && still.scale >= READABLE) return still;
  const top = { ...focus, height: Math.min(focus.height, view.height - 2 * GRIP) };
  return centred(middle(top), Math.max(camera.scale, 0.9), view);
}
function hold(camera, last, next, view) {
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
function reach(camera, box, view) {
  const shift = (start, length, room) => Math.max(GRIP / 2 - start, Math.min(0, room - GRIP / 2 - start - length * camera.scale));
  return {
    x: camera.x + shift(camera.x + box.x * camera.scale, box.width, view.width),
    y: camera.y + shift(camera.y + box.y * camera.scale, box.height, view.height),
    scale: camera.scale
  };
}
function showSides(camera, box, view) {
  const left = camera.x + box.x * camera.scale;
  const excess = left + box.width * camera.scale - (view.width - MARGIN);
  return { ...camera, x: camera.x - Math.max(0, Math.min(excess, left - MARGIN)) };
}

// src/crumbs.ts
function crumbs(stage, send) {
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
        index === trail.length - 1 && !partial
      );
    });
    element.replaceChildren(...buttons, ...partial ? [html("b", {}, ["neighbourhood"])] : []);
    element.scrollLeft = element.scrollWidth;
  });
  return element;
}
function framesAround(stage) {
  if (stage.scene.partial) return [];
  const frames = stage.scene.boxes.filter((box2) => box2.kind === "open");
  const box = stage.current;
  const [x, y] = box ? [box.x + 1, box.y + 1] : toScene(stage.camera, [stage.view.width / 2, stage.view.height / 2]);
  const holds = (frame) => frame.x <= x && x <= frame.x + frame.width && frame.y <= y && y <= frame.y + frame.height;
  return frames.filter(holds).map((frame) => [frame.id, frame.labels[1]?.[0] ?? frame.name]);
}

// src/focus.ts
var OWN = /^(.|Arrow\w+|Escape|Backspace|Home|Enter)$/;
function holdKeys(frame, stage, alone, signal) {
  let engaged = alone;
  const note = ({ type, target }) => {
    if (!(target instanceof Node)) return;
    engaged = alone || frame().contains(target) || engaged && type === "focusin" && target.contains(frame());
    if (engaged || !frame().contains(document.activeElement)) return;
    frame().parentElement?.closest("[tabindex]")?.focus({ preventScroll: true });
  };
  const decide = (event) => {
    const { key, target } = event;
    if (!(target instanceof Element)) return;
    const isJupyters = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey && key === "Enter";
    const isTyping = target.matches("input, textarea, select");
    frame().toggleAttribute("data-lm-suppress-shortcuts", isTyping || !isJupyters);
    if (key === "Enter" && target.matches(".onnxlab .widget-text input")) {
      target.dispatchEvent(new Event("change", { bubbles: true }));
    }
    const isPress = target.matches("button, summary") && (key === " " || key === "Enter");
    const closesMenu = key === "Escape" && target.closest(".onnxlab-menu");
    if (!engaged || target === stage || isJupyters || isTyping || isPress || closesMenu || !OWN.test(key)) return;
    event.stopImmediatePropagation();
    event.preventDefault();
    stage.focus({ preventScroll: true });
    stage.dispatchEvent(new KeyboardEvent("keydown", event));
  };
  const options = { capture: true, signal };
  window.addEventListener("pointerdown", note, options);
  window.addEventListener("focusin", note, options);
  window.addEventListener("keydown", decide, options);
  const seen = /* @__PURE__ */ new WeakSet();
  const forms = new MutationObserver(() => {
    const field = engaged ? frame().querySelector(".onnxlab-first input") : null;
    if (!field?.offsetParent || seen.has(field)) return;
    seen.add(field);
    field.focus({ preventScroll: true });
    field.select();
  });
  const watchForms = () => {
    const panel = frame().querySelector(".onnxlab-result");
    if (panel) forms.observe(panel, { childList: true, subtree: true, attributeFilter: ["class", "style"] });
  };
  window.addEventListener("pointerdown", watchForms, options);
  window.addEventListener("keydown", watchForms, options);
  signal.addEventListener("abort", () => forms.disconnect());
}

// src/gestures.ts
var SLACK = 4;
var DOUBLE_CLICK_MS = 450;
function listen(stage, send) {
  const { element } = stage;
  const click = clicker(stage, send);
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
    const box = event.target.closest(".onnxlab-box");
    if (!event.buttons) stage.painting.light(box?.dataset.id);
  });
  element.addEventListener("pointerleave", () => stage.painting.light());
}
function between([x0, y0], [x1, y1]) {
  return { x: Math.min(x0, x1), y: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) };
}
function drag(stage, down, send, click) {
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
  const move2 = (event) => {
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
  element.addEventListener("pointermove", move2, options);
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
    } else if (isDouble) {
      if (box.kind === "open" || box.kind === "closed") send({ type: "pick", ids: [], mode: "replace" });
      send({ type: "toggle", ids: [box.id] });
    } else {
      const isBackground = !box || box.kind === "open" && !target.matches(".onnxlab-header");
      stage.cursor = isBackground ? null : box.id;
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

// src/graph.css
var graph_default = '.onnxlab-graph {\n  display: flex;\n  flex: 1;\n  flex-direction: column;\n  min-width: 0;\n  min-height: 0;\n  font-size: 11.5px;\n}\n\n.onnxlab-deck {\n  position: relative;\n  flex: 1;\n  min-height: 0;\n}\n\n.onnxlab-stage {\n  position: absolute;\n  inset: 0;\n  overflow: clip;\n  font-family: Helvetica, Arial, sans-serif;\n  cursor: grab;\n  user-select: none;\n  touch-action: none;\n  outline: none;\n}\n\n.onnxlab-stage:focus-visible {\n  box-shadow: inset 0 0 0 1px var(--onnxlab-accent);\n}\n\n.onnxlab-stage > .onnxlab-world {\n  position: absolute;\n  max-width: none;\n  overflow: visible;\n  will-change: transform;\n}\n\n.onnxlab-far .onnxlab-tags,\n.onnxlab-farthest text {\n  display: none;\n}\n\n.onnxlab-world text {\n  font-size: 10.5px;\n  dominant-baseline: central;\n  text-rendering: geometricPrecision;\n  pointer-events: none;\n}\n\n.onnxlab-world text[data-style="title"] {\n  font-size: 12px;\n  font-weight: 600;\n}\n\n.onnxlab-world text[data-style="detail"] {\n  fill-opacity: 0.8;\n}\n\n.onnxlab-world text[data-style="badge"] {\n  text-anchor: end;\n}\n\n.onnxlab-world text[data-style="flag"] {\n  font-weight: 600;\n  text-anchor: middle;\n}\n\n.onnxlab-world .onnxlab-tags text {\n  font-size: 9.5px;\n  pointer-events: auto;\n  cursor: default;\n  fill: var(--onnxlab-soft);\n}\n\n.onnxlab-line {\n  fill: none;\n  stroke: #8793a1;\n  stroke-width: 1.2;\n  stroke-linecap: round;\n  stroke-linejoin: round;\n  pointer-events: none;\n}\n\n.onnxlab-line.onnxlab-skip {\n  stroke: #9a6fd0;\n  stroke-width: 2;\n}\n\n.onnxlab-lit > .onnxlab-line {\n  stroke: var(--onnxlab-accent);\n  stroke-width: 2.2;\n}\n\n.onnxlab-stage .onnxlab-line.onnxlab-fault {\n  stroke: #d6301f;\n  stroke-width: 3;\n}\n\n.onnxlab-box:not([data-kind="open"]),\n.onnxlab-header {\n  cursor: pointer;\n}\n\n.onnxlab-box:is([data-kind="open"], [data-kind="port"]) {\n  fill: var(--onnxlab-soft);\n}\n\n.onnxlab-box[data-kind="port"] > .onnxlab-shape {\n  stroke: #8793a1;\n  stroke-dasharray: 3 2;\n}\n\n.onnxlab-header,\n.onnxlab-sign {\n  fill: transparent;\n}\n\n.onnxlab-sign {\n  cursor: pointer;\n}\n\n.onnxlab-sign:hover {\n  fill: #8793a155;\n}\n\n.onnxlab-box[data-flagged="true"] > .onnxlab-shape {\n  stroke-width: 2.5;\n  filter: drop-shadow(0 0 6px #d6301f);\n}\n\n.onnxlab-box[data-selected="all"] > .onnxlab-shape {\n  stroke: var(--onnxlab-accent);\n  stroke-width: 3;\n}\n\n.onnxlab-box[data-selected="all"][data-kind="open"] > .onnxlab-shape {\n  stroke-width: 1.5;\n}\n\n.onnxlab-box[data-selected="some"][data-kind="closed"] > .onnxlab-shape {\n  stroke: var(--onnxlab-accent);\n  stroke-width: 2.5;\n  stroke-dasharray: 5 3;\n}\n\n.onnxlab-band {\n  position: absolute;\n  background: #1976d222;\n  border: 1px solid var(--onnxlab-accent);\n}\n';

// src/links.ts
function followLinks(frame, send, signal) {
  const follow2 = (event) => {
    const link = event.target instanceof Element && event.target.closest(".onnxlab-link");
    if (!link || !frame().contains(link)) return;
    const { node, nodes, tensor, whole: whole2 } = link.dataset;
    if (node !== void 0) send({ type: "go", node });
    else if (nodes !== void 0) send({ type: "choose", nodes: JSON.parse(nodes) });
    else if (tensor !== void 0) send({ type: "tensor", name: tensor, whole: whole2 !== void 0 });
  };
  document.addEventListener("click", follow2, { signal });
}

// src/minimap.ts
var LARGEST2 = { width: 110, height: 170 };
var SMALLEST = 44;
function minimap(stage) {
  const canvas = html("canvas", {});
  const frame = html("div", { class: "onnxlab-window" });
  const element = html("div", { class: "onnxlab-minimap onnxlab-card", hidden: "" }, [canvas, frame]);
  let painted = [];
  stage.watchers.push(() => {
    const { scene, marks, camera, view } = stage;
    element.hidden = !view.width || showsAll(camera, scene, view);
    if (element.hidden) return;
    if (painted[0] !== scene || painted[1] !== marks) paint(canvas, scene, marks);
    painted = [scene, marks];
    const [x, y] = toScene(camera, [0, 0]);
    const share = (part, whole2) => `${100 * part / whole2}%`;
    Object.assign(frame.style, {
      left: share(x, scene.width),
      top: share(y, scene.height),
      width: share(view.width / camera.scale, scene.width),
      height: share(view.height / camera.scale, scene.height)
    });
  });
  const go = (event) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const { scene, camera, view } = stage;
    const x = (event.clientX - left) / width * scene.width;
    const y = (event.clientY - top) / height * scene.height;
    stage.panBy(view.width / 2 - x * camera.scale - camera.x, view.height / 2 - y * camera.scale - camera.y);
  };
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    go(event);
  });
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && go(event));
  return element;
}
function paint(canvas, scene, marks) {
  const scale = Math.min(LARGEST2.width / scene.width, LARGEST2.height / scene.height);
  const [width, height] = [Math.max(SMALLEST, scene.width * scale), Math.max(SMALLEST, scene.height * scale)];
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  if (!context) return;
  const [kx, ky] = [canvas.width / scene.width, canvas.height / scene.height];
  const stands = (box) => box.kind !== "open" && (box.flagged || box.id in marks);
  for (const box of [...scene.boxes.filter((box2) => !stands(box2)), ...scene.boxes.filter(stands)]) {
    const least = (stands(box) ? 3 : 0.6) * devicePixelRatio;
    const selected = stands(box) && !box.flagged;
    context.fillStyle = box.kind === "open" ? "#8793a118" : selected ? "#1976d2" : box.face[6];
    context.fillRect(box.x * kx, box.y * ky, Math.max(least, box.width * kx), Math.max(least, box.height * ky));
  }
}

// src/panels.css
var panels_default = "/* The ipywidgets around the graph. Jupyter's variables carry its theme; the fallbacks serve other hosts. */\n.onnxlab {\n  --onnxlab-accent: var(--jp-brand-color1, #1976d2);\n  --onnxlab-border: var(--jp-border-color2, #d5d9de);\n  --onnxlab-soft: var(--jp-ui-font-color2, #5f6b78);\n  --onnxlab-paper: var(--jp-layout-color1, #fff);\n  box-sizing: border-box;\n  container-type: inline-size;\n  width: 100%;\n  font-family: var(--jp-ui-font-family, sans-serif);\n  color: var(--jp-ui-font-color1, #17202a);\n  background: var(--onnxlab-paper);\n  border: 1px solid var(--onnxlab-border);\n  border-radius: 6px;\n}\n\n.onnxlab .onnxlab-row {\n  flex: none;\n  overflow: visible;\n}\n\n.onnxlab .onnxlab-toolbar {\n  gap: 0 8px;\n  padding: 4px;\n  border-bottom: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab .jupyter-button {\n  height: 26px;\n  padding: 0 7px;\n  font-size: 12px;\n  line-height: 26px;\n  border-radius: 5px;\n}\n\n.onnxlab .jupyter-button.mod-active {\n  color: var(--onnxlab-paper);\n  background: var(--onnxlab-accent);\n  box-shadow: none;\n}\n\n.onnxlab .onnxlab-version {\n  text-align: left;\n}\n\n.onnxlab .onnxlab-edits .jupyter-button {\n  height: 22px;\n  padding: 0 7px;\n  font-size: 11px;\n  line-height: 22px;\n}\n\n.onnxlab .widget-dropdown > select {\n  font-size: 12px;\n  appearance: auto;\n  border-radius: 5px;\n  background-image: none;\n}\n\n.onnxlab .onnxlab-body {\n  height: 620px;\n  min-height: 320px;\n  overflow: hidden;\n  resize: vertical;\n}\n\n.onnxlab .onnxlab-side {\n  flex: 0 0 clamp(240px, 30%, 400px);\n  overflow: hidden;\n  border-left: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab .onnxlab-result,\n.onnxlab .onnxlab-inspector {\n  padding: 4px 8px 8px;\n  overflow: hidden auto;\n}\n\n.onnxlab .onnxlab-result {\n  flex: none;\n  max-height: 78%;\n  border-bottom: 1px solid var(--onnxlab-border);\n}\n\n.onnxlab .onnxlab-inspector {\n  flex: 1;\n}\n\n.onnxlab-side:has(.onnxlab-inspector .onnxlab-subject) > .onnxlab-result:not(:has(img)) {\n  max-height: 58%;\n}\n\n.onnxlab .onnxlab-text {\n  flex: none;\n  max-width: 100%;\n  height: auto;\n  margin: 0 2px;\n}\n\n.onnxlab .onnxlab-text > div {\n  min-width: 0;\n  font-size: 12px;\n}\n\n.onnxlab .onnxlab-title {\n  justify-content: space-between;\n}\n\n.onnxlab .onnxlab-close {\n  height: 20px;\n  padding: 0 6px;\n  font-size: 16px;\n  line-height: 20px;\n  background: none;\n}\n\n.onnxlab-heading {\n  margin-top: 8px;\n  font-size: 11px;\n  font-weight: 600;\n  color: var(--onnxlab-soft);\n}\n\n.onnxlab-title .onnxlab-heading {\n  margin-top: 0;\n}\n\n.onnxlab-text table {\n  width: 100%;\n}\n\n.onnxlab-inspector td:first-child:not(:only-child) {\n  width: 22%;\n  overflow-wrap: normal;\n}\n\n.onnxlab-subject {\n  font-size: 14px;\n}\n\n.onnxlab-link {\n  display: inline;\n  padding: 0;\n  font: inherit;\n  color: var(--onnxlab-accent);\n  text-align: left;\n  cursor: pointer;\n  user-select: text;\n  background: none;\n  border: none;\n}\n\n.onnxlab-name > .onnxlab-link,\n.onnxlab-link:disabled {\n  font-size: 11px;\n  color: var(--onnxlab-soft);\n}\n\n.onnxlab-link:disabled {\n  cursor: text;\n}\n\n.onnxlab-link:hover:enabled {\n  text-decoration: underline;\n}\n\n.onnxlab-inspector details {\n  padding: 2px 0;\n  border-bottom: 1px solid #8793a144;\n}\n\n.onnxlab-inspector summary {\n  cursor: pointer;\n}\n\n.onnxlab .onnxlab-tabs .jupyter-button {\n  height: 22px;\n  margin: 1px;\n  font-size: 11px;\n  line-height: 22px;\n}\n\n.onnxlab .onnxlab-output {\n  width: 100%;\n}\n\n.onnxlab-text .onnxlab-share {\n  position: relative;\n  display: flex;\n  gap: 8px;\n  width: 100%;\n  padding: 1px 4px;\n  margin: 2px 0;\n  color: inherit;\n  white-space: nowrap;\n}\n\n.onnxlab-share > i {\n  position: absolute;\n  inset: 0 auto 0 0;\n  background: #8793a144;\n  border-radius: 2px;\n}\n\n.onnxlab-inspector summary > i {\n  color: var(--onnxlab-soft);\n}\n\n.onnxlab-share > i.onnxlab-chosen {\n  top: auto;\n  height: 3px;\n  background: var(--onnxlab-accent);\n}\n\n/* Right to left, so that a long name loses its start. */\n.onnxlab-share > span:first-of-type {\n  flex: 1;\n  overflow: hidden;\n  text-overflow: ellipsis;\n  direction: rtl;\n}\n\n.onnxlab-lane {\n  display: grid;\n  grid-template-columns: 84px minmax(0, 1fr);\n  gap: 4px;\n  margin: 2px 0;\n  font-size: 11px;\n}\n\n.onnxlab-lane > * {\n  width: 100%;\n  height: 16px;\n  overflow: hidden;\n  text-overflow: ellipsis;\n  white-space: nowrap;\n}\n\n.onnxlab-lane > svg {\n  background: #8793a11c;\n  fill: #8793a1;\n}\n\n.onnxlab-lane rect.onnxlab-chosen {\n  fill: var(--onnxlab-accent);\n  stroke: var(--onnxlab-accent);\n}\n\n.onnxlab-depth {\n  display: block;\n  width: calc(100% - 30px);\n  margin: 4px 0 0 30px;\n  overflow: visible;\n  font-size: 10px;\n  background: #8793a114;\n  fill: var(--onnxlab-soft);\n  dominant-baseline: central;\n  text-anchor: end;\n}\n\n.onnxlab-depth > rect {\n  fill: #d6301f1c;\n}\n\n.onnxlab-depth > svg > * {\n  fill: none;\n  stroke: #3b93cf;\n  stroke-width: 1.5;\n  vector-effect: non-scaling-stroke;\n}\n\n.onnxlab-depth > svg > path {\n  stroke: #8793a1;\n  stroke-width: 1;\n  stroke-dasharray: 4 3;\n}\n\n.onnxlab-depth > circle {\n  r: 2px;\n  fill: #e69f00;\n  stroke: transparent;\n  stroke-width: 4;\n}\n\n.onnxlab-depth > .onnxlab-culprit {\n  r: 4px;\n  fill: #d6301f;\n}\n\n.onnxlab-depth > .onnxlab-chosen {\n  r: 4px;\n  stroke: var(--onnxlab-accent);\n  stroke-width: 2;\n}\n\n.onnxlab-histogram {\n  display: block;\n  width: 100%;\n  height: 36px;\n  margin-top: 4px;\n  fill: var(--onnxlab-accent);\n}\n\n.onnxlab-axis {\n  display: flex;\n  gap: 6px;\n  justify-content: space-between;\n  font-size: 10px;\n  white-space: nowrap;\n}\n\n.onnxlab-text pre {\n  margin: 4px 0;\n  overflow-x: auto;\n  font-size: 11px;\n  line-height: 1.4;\n  white-space: pre;\n  user-select: all;\n}\n\n.onnxlab-doc {\n  white-space: pre-wrap;\n}\n\n.onnxlab-error {\n  padding: 4px 8px;\n  margin: 4px 0;\n  background: #d6301f1c;\n  border-left: 3px solid #d6301f;\n}\n\n.onnxlab .onnxlab-source textarea {\n  font-family: var(--jp-code-font-family, monospace);\n}\n\n.onnxlab .onnxlab-status .jupyter-button {\n  height: 20px;\n  margin: 0 6px 0 0;\n  font-size: 11px;\n  line-height: 20px;\n}\n\n.onnxlab .onnxlab-status {\n  column-gap: 2px;\n  padding: 4px 8px;\n  margin: 0;\n  border-top: 1px solid var(--onnxlab-border);\n}\n\n@container (max-width: 560px) {\n  .onnxlab .onnxlab-body {\n    flex-direction: column;\n    height: 760px;\n  }\n\n  .onnxlab .onnxlab-side {\n    flex: 0 0 300px;\n    border-top: 1px solid var(--onnxlab-border);\n    border-left: none;\n  }\n}\n";

// src/search.ts
var HINT = "Names, operators, dtypes and attributes: attention MatMul, op:Conv group=32, dtype:int64";
var PAUSE_MS = 80;
var Search = class {
  constructor(send, done, canTake) {
    this.send = send;
    this.done = done;
    this.canTake = canTake;
    let timer = 0;
    const ask = () => {
      clearTimeout(timer);
      timer = setTimeout(() => send({ type: "search", text: this.field.value }), PAUSE_MS);
    };
    this.field.spellcheck = false;
    this.field.addEventListener("input", ask);
    this.field.addEventListener("focus", () => {
      this.found = void 0;
      ask();
    });
    this.field.addEventListener("blur", () => {
      this.list.hidden = true;
    });
    this.field.addEventListener("keydown", (event) => this.key(event));
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
  }
  send;
  done;
  canTake;
  field = html("input", { type: "search", placeholder: "Search  /", title: HINT, "aria-label": "Search" });
  list = html("div", { class: "onnxlab-list onnxlab-card onnxlab-hits", hidden: "" });
  element = html("span", { class: "onnxlab-search" }, [this.field, this.list]);
  found;
  rows = [];
  chosen = 0;
  /** Enter was pressed before the answer came. */
  eager;
  show(found) {
    if (found.text !== this.field.value || !this.field.matches(":focus")) return;
    this.found = found;
    this.rows = found.hits.map(([name, op], index) => {
      const row = button("", name, () => this.go(index));
      row.append(html("b", {}, [op]), html("span", {}, [html("bdi", {}, [name])]));
      return row;
    });
    const none = found.text.trim() ? `None found. ${HINT}` : HINT;
    const tally = found.total ? `${found.total.toLocaleString("en")} found` : none;
    const take = button("Select all", "Shift-Enter", () => this.take());
    take.classList.add("onnxlab-take");
    const all = this.canTake && found.total ? [take] : [];
    this.list.replaceChildren(html("header", {}, [tally, ...all]), ...this.rows);
    this.list.hidden = false;
    this.choose(0);
    if (this.eager) this.accept(this.eager);
  }
  key(event) {
    if (event.key === "ArrowDown") this.choose(this.chosen + 1);
    else if (event.key === "ArrowUp") this.choose(this.chosen - 1);
    else if (event.key === "Enter") this.accept(event.shiftKey && this.canTake ? "all" : "first");
    else if (event.key === "Escape") this.done();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  accept(what) {
    this.eager = this.found?.text === this.field.value ? void 0 : what;
    if (this.eager || !this.found?.total) return;
    if (what === "all") this.take();
    else this.go(this.chosen);
  }
  choose(index) {
    this.chosen = Math.max(0, Math.min(index, this.rows.length - 1));
    for (const [i, row2] of this.rows.entries()) row2.setAttribute("aria-current", String(i === this.chosen));
    const row = this.rows[this.chosen];
    this.list.scrollTop = row ? row.offsetTop - this.list.clientHeight / 2 : 0;
  }
  go(index) {
    const hit = this.found?.hits[index];
    if (hit) this.send({ type: "go", node: hit[0] });
    this.done();
  }
  take() {
    this.send({ type: "take", text: this.field.value });
    this.done();
  }
};

// src/paint.ts
var ARROW = 4.5;
var MOST_LIT = 400;
var Painting = class {
  /** A box that has not changed since `last` keeps its element, and so its tooltip and the pointer's hold on it. */
  constructor(scene, last) {
    this.scene = scene;
    this.marks = last?.marks ?? {};
    const layer = (open) => scene.boxes.filter((box) => box.kind === "open" === open).map((box) => {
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
      svg("g", {}, layer(false))
    ];
  }
  scene;
  layers;
  boxes = /* @__PURE__ */ new Map();
  lit = svg("g", { class: "onnxlab-lit" });
  painted = /* @__PURE__ */ new Map();
  marks;
  mark(marks) {
    for (const id of Object.keys({ ...this.marks, ...marks })) {
      this.boxes.get(id)?.setAttribute("data-selected", marks[id] ?? "none");
    }
    this.marks = marks;
    this.light();
  }
  /** The lines of the box under the pointer, and those of the selection. */
  light(hovered) {
    const isLit = (id) => id === hovered || this.marks[id] === "all";
    const lines = this.scene.lines.filter((line) => isLit(line.source) || isLit(line.target));
    this.lit.replaceChildren(...lines.length > MOST_LIT ? [] : lines.map(paintLine));
  }
};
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
function paintLine({ points, kind }) {
  return svg("path", { class: `onnxlab-line onnxlab-${kind}`, d: pathOf(points) });
}
function paintPatch([x, y, width, height, rx, fill2, stroke], kind = "onnxlab-patch") {
  return svg("rect", { class: kind, x, y, width, height, rx, fill: fill2, stroke });
}
function paintBox(box) {
  const parts = [
    svg("title", {}, [box.name]),
    ...box.behind.map((patch) => paintPatch(patch)),
    paintPatch(box.face, "onnxlab-shape"),
    ...box.shares.map((patch) => paintPatch(patch)),
    ...box.labels.map(([text, x, y, style]) => svg("text", { x, y, "data-style": style }, [text]))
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
    "data-selected": "none"
  };
  return svg("g", { class: "onnxlab-box", transform: `translate(${box.x} ${box.y})`, fill: box.ink, ...data }, parts);
}

// src/stage.ts
var LEGIBLE = { tags: 0.55, text: 0.3 };
var Stage = class {
  constructor(scene) {
    this.scene = scene;
    this.painting = this.paint();
  }
  scene;
  /** A layer of its own, which the browser moves without painting it again. */
  world = svg("svg", { class: "onnxlab-world" });
  element = html(
    "div",
    { class: "onnxlab-stage", tabindex: 0, role: "application", "aria-label": "The model's graph. Press ? for keys." },
    [this.world]
  );
  camera = { x: 0, y: 0, scale: 1 };
  marks = {};
  /** The id of the box that the arrow keys start from. */
  cursor = null;
  painting;
  /** Called when the camera, the scene or the marks have changed. */
  watchers = [];
  /** `undefined` until the element is in the page and has a size. */
  measured;
  get view() {
    return this.measured ?? { width: 0, height: 0 };
  }
  /** The cursor's box while it is selected, and else the first that is. */
  get current() {
    const isSelected = (box) => box !== void 0 && this.marks[box.id] === "all";
    return findBox(this.scene, this.cursor) ?? this.scene.boxes.find(isSelected);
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
    const camera = this.measured ? follow(this.camera, this.scene, scene, this.view) : this.camera;
    this.scene = scene;
    this.painting = this.paint(this.painting);
    this.painting.mark(this.marks);
    this.look(camera);
  }
  mark(marks) {
    this.marks = marks;
    if (marks[this.cursor ?? ""] !== "all") this.cursor = null;
    this.painting.mark(marks);
    for (const watcher of this.watchers) watcher();
  }
  fit() {
    this.look(whole(this.scene, this.view));
  }
  reach(box) {
    this.look(reach(this.camera, box, this.view));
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
  paint(last) {
    const painting = new Painting(this.scene, last);
    this.world.replaceChildren(...painting.layers);
    this.world.setAttribute("viewBox", `0 0 ${this.scene.width} ${this.scene.height}`);
    return painting;
  }
  look(camera) {
    this.camera = camera;
    const { x, y, scale } = camera;
    const { style, classList } = this.world;
    style.width = `${this.scene.width * scale}px`;
    style.height = `${this.scene.height * scale}px`;
    style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px)`;
    classList.toggle("onnxlab-far", scale < LEGIBLE.tags);
    classList.toggle("onnxlab-farthest", scale < LEGIBLE.text);
    for (const watcher of this.watchers) watcher();
  }
};

// src/graph.ts
var NOTICE_MS = 5e3;
function mount(el, scene, send, live) {
  const stage = new Stage(scene);
  const search = new Search(send, () => stage.element.focus({ preventScroll: true }), live);
  const help = () => sheet.toggleAttribute("hidden");
  const find = () => {
    search.field.focus();
    search.field.select();
  };
  const possible = commands(stage, send, find, help).filter((command) => live || command.offline);
  const sheet = keySheet(possible);
  const colours = html("span", { class: "onnxlab-cluster onnxlab-colours" });
  const menus = (live ? ["Select", "View"] : ["View"]).map((name) => menu(name, possible, stage));
  const keys = html("div", { class: "onnxlab-legend" });
  const notice = html("div", { class: "onnxlab-notice onnxlab-card", role: "status", hidden: "" });
  const surround = () => {
    colours.replaceChildren(...colourButtons(stage.scene, send));
    keys.replaceChildren(...legend(stage.scene, live ? send : void 0));
  };
  el.classList.add("onnxlab-graph", "tex2jax_ignore", "mathjax_ignore");
  el.append(
    html("style", {}, [graph_default, controls_default, panels_default]),
    html("div", { class: "onnxlab-bar" }, [search.element, ...menus, ...live ? [colours] : []]),
    crumbs(stage, send),
    html("div", { class: "onnxlab-deck" }, [stage.element, zoomButtons(stage), minimap(stage), sheet, notice]),
    keys
  );
  surround();
  const closed = new AbortController();
  const frame = () => el.closest(".onnxlab") ?? el;
  listen(stage, send);
  listenToKeys(stage, send, possible);
  holdKeys(frame, stage.element, !live, closed.signal);
  followLinks(frame, send, closed.signal);
  const hideSheet = () => sheet.toggleAttribute("hidden", true);
  for (const element of [sheet, stage.element]) element.addEventListener("pointerdown", hideSheet);
  stage.element.addEventListener("keydown", (event) => event.key === "Escape" && hideSheet());
  const observer = new ResizeObserver(() => {
    if (!stage.measure() || el.hasAttribute("data-onnxlab-drawn")) return;
    el.setAttribute("data-onnxlab-drawn", "");
    send({ type: "drawn" });
  });
  observer.observe(stage.element);
  let timer = 0;
  return {
    stage,
    show(next) {
      stage.show(next);
      surround();
    },
    receive(reply) {
      if (reply.type === "found") return search.show(reply);
      [notice.textContent, notice.hidden] = [reply.text, false];
      clearTimeout(timer);
      timer = setTimeout(() => notice.toggleAttribute("hidden", true), NOTICE_MS);
    },
    close() {
      observer.disconnect();
      closed.abort();
    }
  };
}

// src/match.ts
function matches(nodes, text) {
  const plain = text.toLowerCase().replace(/[\][()'"]| +(?=[=,])|(?<=[=,:]) +/g, "");
  const words = plain.split(/[\s*]+/).filter(Boolean);
  const needles = words.map((word) => /^(op:|dtype:|\w+=).+/.test(word) ? `
${word}
` : word);
  const hits = [...nodes].filter(([, { entry }]) => words.length && needles.every((needle) => entry.includes(needle)));
  const rank = ([, { entry }]) => {
    if (words.some((word) => `
${entry}`.includes(`
${word}
`))) return 0;
    return words.some((word) => entry.includes(`
op:${word}
`)) ? 1 : 2;
  };
  return hits.sort((a, b) => rank(a) - rank(b));
}

// src/page.css
var page_default = "/* An exported page has no Jupyter to give it a theme and a layout. */\n:root {\n  color-scheme: light dark;\n}\n\n@media (prefers-color-scheme: dark) {\n  :root {\n    --jp-brand-color1: #64b5f6;\n    --jp-border-color2: #3d444d;\n    --jp-ui-font-color1: #e6e9ed;\n    --jp-ui-font-color2: #a3adb8;\n    --jp-layout-color1: #1b1f24;\n  }\n}\n\nbody {\n  margin: 0;\n}\n\nbody > .onnxlab {\n  display: flex;\n  flex-direction: column;\n  height: 100vh;\n  font-size: 12px;\n  border: none;\n}\n\nbody > .onnxlab .onnxlab-body {\n  display: flex;\n  flex: 1;\n  resize: none;\n}\n\nbody > .onnxlab .onnxlab-side {\n  display: flex;\n}\n";

// src/page.ts
var MOST_HITS = 50;
async function openPage(packed2) {
  const bytes = Uint8Array.from(atob(packed2), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  new Page(await new Response(stream).json());
}
var Page = class {
  constructor(contents) {
    this.contents = contents;
    this.scenes = new Map(contents.scenes);
    this.groups = new Map(contents.groups);
    this.nodes = new Map(contents.nodes);
    this.tensors = new Map(contents.tensors);
    const el = html("div", {});
    const text = html("div", { class: "onnxlab-text" }, [this.inspector]);
    const side = html("div", { class: "onnxlab-side" }, [html("div", { class: "onnxlab-inspector" }, [text])]);
    const body = html("div", { class: "onnxlab-body" }, [el, side]);
    const status = html("div", { class: "onnxlab-status" }, [document.title]);
    document.body.append(html("div", { class: "onnxlab" }, [body, status]), html("style", {}, [page_default]));
    this.graph = mount(el, contents.start, (message) => this.answer(message), false);
    this.select(null, contents.summary);
  }
  contents;
  inspector = html("div", {});
  graph;
  scenes;
  groups;
  nodes;
  tensors;
  answer(message) {
    const box = "ids" in message ? findBox(this.graph.stage.scene, message.ids[0] ?? null) : void 0;
    if (message.type === "pick") this.pick(box);
    else if (message.type === "toggle" && box?.kind === "closed") this.enter(box.id);
    else if (message.type === "toggle" && box?.kind === "open") this.enter(box.parent, box.id);
    else if (message.type === "enter") this.enter(message.id, this.graph.stage.scene.trail.at(-1)?.[0]);
    else if (message.type === "reset") this.graph.show({ ...this.contents.start, focus: "root" });
    else if (message.type === "go") this.go(message.node);
    else if (message.type === "tensor" && this.tensors.has(message.name))
      this.select(null, this.tensors.get(message.name));
    else if (message.type === "search") {
      const found = matches(this.nodes, message.text);
      const hits = found.slice(0, MOST_HITS).map(([name, { op }]) => [name, op]);
      this.graph.receive({ type: "found", text: message.text, total: found.length, hits });
    }
  }
  pick(box) {
    if (!box) this.select(null, this.contents.summary);
    else if (box.kind === "open" || box.kind === "closed") this.select(box.id, this.groups.get(box.id));
    else if (/^(from:|to:)?node:/.test(box.id)) this.go(box.name);
    else {
      const id = box.id.replace(/^(from|to):/, "");
      if (box.kind === "port") this.enter("root", id);
      this.select(id, this.tensors.get(box.name));
    }
  }
  go(name) {
    const node = this.nodes.get(name);
    if (!node) return;
    const id = `node:${name}`;
    const box = findBox(this.graph.stage.scene, id);
    if (box) this.graph.stage.reach(box);
    else this.enter(node.home, id);
    this.select(id, node.page + this.contents.docs[node.doc]);
  }
  enter(group, focus) {
    const scene = this.scenes.get(group);
    if (scene) this.graph.show({ ...scene, focus: focus && findBox(scene, focus) ? focus : "root" });
  }
  /** `page` is markup that Python has made, with all text from the model escaped. */
  select(id, page = "") {
    this.inspector.innerHTML = page;
    for (const link of this.inspector.querySelectorAll("[data-tensor]")) {
      link.disabled = !this.tensors.has(link.dataset.tensor ?? "");
    }
    this.graph.stage.mark(id === null ? {} : { [id]: "all" });
  }
};

// src/index.ts
function render({ model, el }) {
  const graph = mount(el, model.get("scene"), (message) => model.send(message), true);
  const show = () => graph.show(model.get("scene"));
  const mark = () => graph.stage.mark(model.get("marks"));
  const still = `.${model.get("still")}`;
  el.append(html("style", {}, [`${still}, .jp-OutputArea-child:has(${still}) { display: none; }`]));
  mark();
  model.on("change:scene", show);
  model.on("change:marks", mark);
  model.on("msg:custom", graph.receive);
  return () => {
    graph.close();
    model.off("change:scene", show);
    model.off("change:marks", mark);
    model.off("msg:custom", graph.receive);
  };
}
var packed = document.getElementById("onnxlab-page")?.textContent;
if (packed) void openPage(packed);
var index_default = { render };
export {
  index_default as default
};
