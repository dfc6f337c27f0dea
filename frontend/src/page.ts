/** An exported page: it answers the graph's messages from what `onnxlab/widgets/export.py` packed. */

import { html } from "./dom";
import { type Graph, mount } from "./graph";
import { matches } from "./match";
import pageStyle from "./page.css";
import { type Box, findBox, type Message, type Scene } from "./scene";

const MOST_HITS = 50;

interface Entry {
  op: string;
  entry: string;
  /** The innermost group around the node. */
  home: string;
  page: string;
  doc: number;
}

interface Contents {
  start: Scene;
  scenes: [string, Scene][];
  groups: [string, string][];
  nodes: [string, Entry][];
  tensors: [string, string][];
  docs: string[];
  summary: string;
}

export async function openPage(packed: string): Promise<void> {
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  new Page(await new Response(stream).json());
}

class Page {
  private readonly inspector = html("div", {});
  private readonly graph: Graph;
  private readonly scenes: Map<string, Scene>;
  private readonly groups: Map<string, string>;
  private readonly nodes: Map<string, Entry>;
  private readonly tensors: Map<string, string>;

  constructor(private readonly contents: Contents) {
    this.scenes = new Map(contents.scenes);
    this.groups = new Map(contents.groups);
    this.nodes = new Map(contents.nodes);
    this.tensors = new Map(contents.tensors);
    const el = html("div", {});
    const text = html("div", { class: "onnxlab-text" }, [this.inspector]);
    const side = html("div", { class: "onnxlab-side" }, [html("div", { class: "onnxlab-inspector" }, [text])]);
    const body = html("div", { class: "onnxlab-body" }, [el, side]);
    const status = html("div", { class: "onnxlab-status" }, [document.title]);
    document.body.append(html("div", { class: "onnxlab" }, [body, status]), html("style", {}, [pageStyle]));
    this.graph = mount(el, contents.start, (message) => this.answer(message), false);
    this.select(null, contents.summary);
  }

  private answer(message: Message): void {
    const box = "ids" in message ? findBox(this.graph.stage.scene, message.ids[0] ?? null) : undefined;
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
      const hits = found.slice(0, MOST_HITS).map(([name, { op }]): [string, string] => [name, op]);
      this.graph.receive({ type: "found", text: message.text, total: found.length, hits });
    }
  }

  private pick(box?: Box): void {
    if (!box) this.select(null, this.contents.summary);
    else if (box.kind === "open" || box.kind === "closed") this.select(box.id, this.groups.get(box.id));
    else if (/^(from:|to:)?node:/.test(box.id)) this.go(box.name);
    else {
      const id = box.id.replace(/^(from|to):/, "");
      if (box.kind === "port") this.enter("root", id);
      this.select(id, this.tensors.get(box.name));
    }
  }

  private go(name: string): void {
    const node = this.nodes.get(name);
    if (!node) return;
    const id = `node:${name}`;
    const box = findBox(this.graph.stage.scene, id);
    if (box) this.graph.stage.reach(box);
    else this.enter(node.home, id);
    this.select(id, node.page + this.contents.docs[node.doc]);
  }

  private enter(group: string, focus?: string): void {
    const scene = this.scenes.get(group);
    if (scene) this.graph.show({ ...scene, focus: focus && findBox(scene, focus) ? focus : "root" });
  }

  /** `page` is markup that Python has made, with all text from the model escaped. */
  private select(id: string | null, page = ""): void {
    this.inspector.innerHTML = page;
    for (const link of this.inspector.querySelectorAll<HTMLButtonElement>("[data-tensor]")) {
      link.disabled = !this.tensors.has(link.dataset.tensor ?? "");
    }
    this.graph.stage.mark(id === null ? {} : { [id]: "all" });
  }
}
