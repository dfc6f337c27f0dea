/** The keyboard. */

import type { Command } from "./commands";
import { html } from "./dom";
import type { Send } from "./scene";
import type { Stage } from "./stage";
import { step, type Way } from "./walk";

const PANS: Record<Way, [number, number]> = {
  ArrowUp: [0, 60],
  ArrowDown: [0, -60],
  ArrowLeft: [60, 0],
  ArrowRight: [-60, 0],
};
const GESTURES: [string, string][] = [
  ["Click", "Select; with Shift, add or remove"],
  ["Shift-drag", "Select all in a box"],
  ["Double-click, Enter", "Open or close a group"],
  ["Drag", "Pan"],
  ["Ctrl-wheel", "Zoom"],
  ["Home", "Select the first box"],
  ["Arrows", "Walk along the lines; with Shift, add"],
];

export function keyName(key: string): string {
  return { Escape: "Esc", Backspace: "⌫" }[key] ?? key.toUpperCase();
}

export function keySheet(commands: Command[]): HTMLElement {
  const titled = commands.map(({ key, title, menu }) => [keyName(key), menu === "Select" ? `Select: ${title}` : title]);
  const rows = [...GESTURES, ...titled].map(([key = "", title = ""]) =>
    html("div", {}, [html("kbd", {}, [key]), html("span", {}, [title])]),
  );
  return html("div", { class: "onnxlab-sheet onnxlab-card", hidden: "" }, rows);
}

export function listenToKeys(stage: Stage, send: Send, commands: Command[]): void {
  stage.element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter")) return;
    const key = event.key === "=" ? "+" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const command = commands.find((command) => command.key === key);
    if (command) command.run();
    else if (!move(stage, send, event)) return;
    event.preventDefault();
    event.stopPropagation();
  });
}

function move(stage: Stage, send: Send, { key, shiftKey }: KeyboardEvent): boolean {
  const from = stage.current;
  if (key === "Enter") {
    if (from?.kind === "port") send({ type: "pick", ids: [from.id], mode: "replace" });
    else if (from) send({ type: "toggle", ids: [from.id] });
    return true;
  }
  if (key !== "Home" && !(key in PANS)) return false;
  if (key !== "Home" && !from) {
    stage.panBy(...PANS[key as Way]);
    return true;
  }
  const to = from && key !== "Home" ? step(stage.scene, from, key as Way) : stage.scene.boxes[0];
  if (to) {
    stage.cursor = to.id;
    stage.reach(to);
    send({ type: "pick", ids: [to.id], mode: shiftKey ? "add" : "replace" });
  }
  return true;
}
