/** All that the keys and the menus can do. */

import type { Message, Rule, Send } from "./scene";
import type { Stage } from "./stage";

export const ZOOM_STEP = 1.25;

export interface Command {
  key: string;
  title: string;
  menu?: "Select" | "View";
  /** Whether it works without a kernel. */
  offline?: boolean;
  run: () => void;
}

export function commands(stage: Stage, send: Send, find: () => void, help: () => void): Command[] {
  const tell = (message: Message) => () => send(message);
  const grow = (key: string, title: string, rule: Rule): Command => {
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
    { key: "?", title: "Keys and gestures", menu: "View", offline, run: help },
  ];
}

function nextColouring({ scene: { colourings, colouring } }: Stage): string {
  return colourings[(colourings.indexOf(colouring) + 1) % colourings.length] ?? colouring;
}

/** Selects the open group around the cursor if there is one, and else widens the focus. */
function leave(stage: Stage, send: Send): void {
  const { trail, partial } = stage.scene;
  const around = stage.scene.boxes.find((box) => box.kind === "open" && box.id === stage.current?.parent);
  if (around && !partial) {
    stage.cursor = around.id;
    stage.reach(around);
    send({ type: "pick", ids: [around.id], mode: "replace" });
  } else if (partial || trail.length > 1) {
    send({ type: "enter", id: partial ? "root" : (trail.at(-2)?.[0] ?? "root") });
  }
}
