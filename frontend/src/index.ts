/** The anywidget module: ties the stage to Python's state. */

import type { RenderProps } from "@anywidget/types";
import { controls, legend } from "./controls";
import { html } from "./dom";
import { listen } from "./gestures";
import graphStyle from "./graph.css";
import panelStyle from "./panels.css";
import type { Marks, Message, Scene } from "./scene";
import { Stage } from "./stage";

function render({ model, el }: RenderProps<{ scene: Scene; marks: Marks }>): () => void {
  const send = (message: Message) => model.send(message);
  const stage = new Stage(model.get("scene"));
  const bar = html("div", { class: "onnxlab-bar" });
  const keys = html("div", { class: "onnxlab-legend" });
  const mark = () => stage.mark(model.get("marks"));
  const surround = () => {
    bar.replaceChildren(...controls(stage, send));
    keys.replaceChildren(...legend(stage.scene));
    mark();
  };
  const show = () => {
    stage.show(model.get("scene"));
    surround();
  };
  const observer = new ResizeObserver(() => {
    if (stage.measure()) el.setAttribute("data-onnxlab-drawn", "");
  });

  el.classList.add("onnxlab-graph", "tex2jax_ignore", "mathjax_ignore");
  el.append(html("style", {}, [graphStyle, panelStyle]), bar, stage.element, keys);
  surround();
  listen(stage, send);
  observer.observe(stage.element);
  model.on("change:scene", show);
  model.on("change:marks", mark);
  return () => {
    observer.disconnect();
    model.off("change:scene", show);
    model.off("change:marks", mark);
  };
}

export default { render };
