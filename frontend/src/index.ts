/** The anywidget module, which ties the graph to Python's state. In an exported page it starts that instead. */

import type { RenderProps } from "@anywidget/types";
import { html } from "./dom";
import { mount } from "./graph";
import { openPage } from "./page";
import type { Marks, Scene } from "./scene";

function render({ model, el }: RenderProps<{ scene: Scene; marks: Marks; still: string }>): () => void {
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

const packed = document.getElementById("onnxlab-page")?.textContent;
if (packed) void openPage(packed);

export default { render };
