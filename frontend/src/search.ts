/** The search field and its list of hits. */

import { button } from "./controls";
import { html } from "./dom";
import type { Found, Send } from "./scene";

const HINT = "Names, operators, dtypes and attributes: attention MatMul, op:Conv group=32, dtype:int64";
const PAUSE_MS = 80;

export class Search {
  readonly field = html("input", { type: "search", placeholder: "Search  /", title: HINT, "aria-label": "Search" });
  private readonly list = html("div", { class: "onnxlab-list onnxlab-card onnxlab-hits", hidden: "" });
  readonly element = html("span", { class: "onnxlab-search" }, [this.field, this.list]);
  private found?: Found;
  private rows: HTMLElement[] = [];
  private chosen = 0;
  /** Enter was pressed before the answer came. */
  private eager?: "first" | "all";

  constructor(
    private readonly send: Send,
    private readonly done: () => void,
    private readonly canTake: boolean,
  ) {
    let timer = 0;
    const ask = () => {
      clearTimeout(timer);
      timer = setTimeout(() => send({ type: "search", text: this.field.value }), PAUSE_MS);
    };
    this.field.spellcheck = false;
    this.field.addEventListener("input", ask);
    this.field.addEventListener("focus", () => {
      this.found = undefined; // The model may have changed.
      ask();
    });
    this.field.addEventListener("blur", () => {
      this.list.hidden = true;
    });
    this.field.addEventListener("keydown", (event) => this.key(event));
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  show(found: Found): void {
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

  private key(event: KeyboardEvent): void {
    if (event.key === "ArrowDown") this.choose(this.chosen + 1);
    else if (event.key === "ArrowUp") this.choose(this.chosen - 1);
    else if (event.key === "Enter") this.accept(event.shiftKey && this.canTake ? "all" : "first");
    else if (event.key === "Escape") this.done();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  private accept(what: "first" | "all"): void {
    this.eager = this.found?.text === this.field.value ? undefined : what;
    if (this.eager || !this.found?.total) return;
    if (what === "all") this.take();
    else this.go(this.chosen);
  }

  private choose(index: number): void {
    this.chosen = Math.max(0, Math.min(index, this.rows.length - 1));
    for (const [i, row] of this.rows.entries()) row.setAttribute("aria-current", String(i === this.chosen));
    const row = this.rows[this.chosen];
    this.list.scrollTop = row ? row.offsetTop - this.list.clientHeight / 2 : 0;
  }

  private go(index: number): void {
    const hit = this.found?.hits[index];
    if (hit) this.send({ type: "go", node: hit[0] });
    this.done();
  }

  private take(): void {
    this.send({ type: "take", text: this.field.value });
    this.done();
  }
}
