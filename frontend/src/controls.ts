/** The buttons, the menus and the legend around the stage. */

import { type Command, ZOOM_STEP } from "./commands";
import { html } from "./dom";
import { keyName } from "./keys";
import type { Scene, Send } from "./scene";
import type { Stage } from "./stage";

const LINES = { skip: "skip path", fault: "path of the fault" };
const MEASURED_BY: Record<string, string> = { error: "Compare", time: "Profile" };

export function button(text: string, title: string, press: () => void, pressed?: boolean): HTMLElement {
  const state: Record<string, string> = pressed === undefined ? {} : { "aria-pressed": String(pressed) };
  const element = html("button", { type: "button", title, ...state }, [text]);
  element.addEventListener("click", press);
  return element;
}

export function zoomButtons(stage: Stage): HTMLElement {
  return html("span", { class: "onnxlab-cluster onnxlab-zoom" }, [
    button("−", "Zoom out", () => stage.zoomBy(1 / ZOOM_STEP)),
    button("+", "Zoom in", () => stage.zoomBy(ZOOM_STEP)),
    button("Fit", "Show all that is open", () => stage.fit()),
  ]);
}

export function menu(name: string, commands: Command[], stage: Stage): HTMLElement {
  const items = commands
    .filter((command) => command.menu === name)
    .map(({ title, key, run }) => {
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
  // Safari gives a clicked button no focus, and the menu would close before the click.
  element.addEventListener("mousedown", (event) => {
    event.preventDefault();
    opener.focus({ preventScroll: true });
  });
  element.addEventListener("focusout", (event) => {
    if (!element.contains(event.relatedTarget as Node)) list.hidden = true;
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") stage.element.focus({ preventScroll: true });
  });
  return element;
}

export function colourButtons({ colourings, colouring }: Scene, send: Send): HTMLElement[] {
  const inherited = colourings.filter((name) => name === "inherited");
  return [...new Set(["op", "dtype", "error", ...inherited, "time", ...colourings])].map((name) => {
    const known = colourings.includes(name);
    const title = known ? `Colour by ${name}` : `Press ${MEASURED_BY[name]} to colour by ${name}`;
    const element = button(name, title, () => send({ type: "colouring", name }), name === colouring);
    element.toggleAttribute("disabled", !known);
    return element;
  });
}

/** Without `send`, what is hidden cannot be shown. */
export function legend(scene: Scene, send?: Send): HTMLElement[] {
  const keys = scene.legend.map(([meaning, fill]) => {
    const swatch = html("i", {});
    swatch.style.background = fill;
    return html("span", {}, [swatch, meaning]);
  });
  const lines = Object.entries(LINES)
    .filter(([kind]) => scene.lines.some((line) => line.kind === kind))
    .map(([kind, meaning]) => html("span", {}, [html("i", { class: `onnxlab-stroke onnxlab-${kind}` }), meaning]));
  const words = `${scene.hidden.toLocaleString("en")} shape node${scene.hidden > 1 ? "s" : ""} hidden`;
  const show = () => send?.({ type: "shapes", shown: true });
  const hint = send ? button(words, "Show them (S)", show) : html("span", {}, [words]);
  hint.classList.add("onnxlab-hidden");
  return [html("b", {}, [scene.title]), ...keys, ...lines, ...(scene.hidden ? [hint] : [])];
}
