/** The links that `onnxlab/widgets/links.py` writes into the side panel. */

import type { Send } from "./scene";

export function followLinks(frame: () => Element, send: Send, signal: AbortSignal): void {
  const follow = (event: MouseEvent) => {
    const link = event.target instanceof Element && event.target.closest<HTMLElement>(".onnxlab-link");
    if (!link || !frame().contains(link)) return;
    const { node, nodes, tensor, whole } = link.dataset;
    if (node !== undefined) send({ type: "go", node });
    else if (nodes !== undefined) send({ type: "choose", nodes: JSON.parse(nodes) });
    else if (tensor !== undefined) send({ type: "tensor", name: tensor, whole: whole !== undefined });
  };
  document.addEventListener("click", follow, { signal });
}
