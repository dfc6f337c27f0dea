/** The stage with all its controls, for the widget and for an exported page alike. */

import { commands } from "./commands";
import { colourButtons, legend, menu, zoomButtons } from "./controls";
import controlStyle from "./controls.css";
import { crumbs } from "./crumbs";
import { html } from "./dom";
import { holdKeys } from "./focus";
import { listen } from "./gestures";
import graphStyle from "./graph.css";
import { keySheet, listenToKeys } from "./keys";
import { followLinks } from "./links";
import { minimap } from "./minimap";
import panelStyle from "./panels.css";
import type { Reply, Scene, Send } from "./scene";
import { Search } from "./search";
import { Stage } from "./stage";

const NOTICE_MS = 5000;

export interface Graph {
  stage: Stage;
  show(scene: Scene): void;
  receive(reply: Reply): void;
  close(): void;
}

/** `live` is whether a kernel answers. */
export function mount(el: HTMLElement, scene: Scene, send: Send, live: boolean): Graph {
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
    keys.replaceChildren(...legend(stage.scene, live ? send : undefined));
  };

  el.classList.add("onnxlab-graph", "tex2jax_ignore", "mathjax_ignore");
  el.append(
    html("style", {}, [graphStyle, controlStyle, panelStyle]),
    html("div", { class: "onnxlab-bar" }, [search.element, ...menus, ...(live ? [colours] : [])]),
    crumbs(stage, send),
    html("div", { class: "onnxlab-deck" }, [stage.element, zoomButtons(stage), minimap(stage), sheet, notice]),
    keys,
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
    },
  };
}
