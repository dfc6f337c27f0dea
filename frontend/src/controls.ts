/** The buttons and the legend around the stage. */

import { html } from "./dom";
import { ZOOM_STEP } from "./gestures";
import type { Message, Scene } from "./scene";
import type { Stage } from "./stage";

function button(text: string, title: string, press: () => void, pressed?: boolean): HTMLElement {
  const state: Record<string, string> = pressed === undefined ? {} : { "aria-pressed": String(pressed) };
  const element = html("button", { type: "button", title, ...state }, [text]);
  element.addEventListener("click", press);
  return element;
}

const cluster = (...buttons: HTMLElement[]) => html("span", { class: "onnxlab-cluster" }, buttons);

export function controls(stage: Stage, send: (message: Message) => void): HTMLElement[] {
  const { colourings, colouring, shapes } = stage.scene;
  const measuredBy: Record<string, string> = { error: "Compare", time: "Profile" };
  const colours = ["dtype", "error", "time"].map((name) => {
    const known = colourings.includes(name);
    const title = known ? `Colour by ${name}` : `Press ${measuredBy[name]} to colour by ${name}`;
    const element = button(name, title, () => send({ type: "colouring", name }), name === colouring);
    element.toggleAttribute("disabled", !known);
    return element;
  });
  return [
    cluster(
      button("−", "Zoom out", () => stage.zoomBy(1 / ZOOM_STEP)),
      button("+", "Zoom in", () => stage.zoomBy(ZOOM_STEP)),
      button("Fit", "Show all that is open", () => stage.fit()),
      button("Overview", "Close the groups again", () => send({ type: "reset" })),
    ),
    cluster(
      button(
        "Shape nodes",
        "Show the nodes that only compute shapes",
        () => send({ type: "shapes", shown: !shapes }),
        shapes,
      ),
    ),
    cluster(...colours),
  ];
}

export function legend(scene: Scene): HTMLElement[] {
  const keys = scene.legend.map(([meaning, fill]) => {
    const swatch = html("i", {});
    swatch.style.background = fill;
    return html("span", {}, [swatch, meaning]);
  });
  return [html("b", {}, [scene.title]), ...keys];
}
