/** The element that shows a scene through a camera. */

import { type Camera, follow, opening, pan, reach, type Size, whole, zoom } from "./camera";
import { html, svg } from "./dom";
import { Painting } from "./paint";
import { type Box, findBox, type Marks, type Point, type Scene } from "./scene";

/** Below these scales text is specks, and painting it is most of the work. */
const LEGIBLE = { tags: 0.55, text: 0.3 };

export class Stage {
  /** A layer of its own, which the browser moves without painting it again. */
  private readonly world = svg("svg", { class: "onnxlab-world" });
  readonly element = html(
    "div",
    { class: "onnxlab-stage", tabindex: 0, role: "application", "aria-label": "The model's graph. Press ? for keys." },
    [this.world],
  );
  camera: Camera = { x: 0, y: 0, scale: 1 };
  marks: Marks = {};
  /** The id of the box that the arrow keys start from. */
  cursor: string | null = null;
  painting: Painting;
  /** Called when the camera, the scene or the marks have changed. */
  readonly watchers: (() => void)[] = [];
  /** `undefined` until the element is in the page and has a size. */
  private measured?: Size;

  constructor(public scene: Scene) {
    this.painting = this.paint();
  }

  get view(): Size {
    return this.measured ?? { width: 0, height: 0 };
  }

  /** The cursor's box while it is selected, and else the first that is. */
  get current(): Box | undefined {
    const isSelected = (box?: Box) => box !== undefined && this.marks[box.id] === "all";
    return findBox(this.scene, this.cursor) ?? this.scene.boxes.find(isSelected);
  }

  /** Gives whether the stage can be seen. */
  measure(): boolean {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !height) return false;
    const before = this.measured;
    this.measured = { width, height };
    if (before) {
      this.panBy((width - before.width) / 2, 0);
    } else {
      const camera = opening(this.scene, this.view);
      this.look(this.scene.focus ? follow(camera, this.scene, this.scene, this.view) : camera);
    }
    return true;
  }

  show(scene: Scene): void {
    const camera = this.measured ? follow(this.camera, this.scene, scene, this.view) : this.camera;
    this.scene = scene;
    this.painting = this.paint(this.painting);
    this.painting.mark(this.marks);
    this.look(camera);
  }

  mark(marks: Marks): void {
    this.marks = marks;
    if (marks[this.cursor ?? ""] !== "all") this.cursor = null;
    this.painting.mark(marks);
    for (const watcher of this.watchers) watcher();
  }

  fit(): void {
    this.look(whole(this.scene, this.view));
  }

  reach(box: Box): void {
    this.look(reach(this.camera, box, this.view));
  }

  panBy(dx: number, dy: number): void {
    this.look(pan(this.camera, dx, dy, this.scene, this.view));
  }

  zoomBy(factor: number, around: Point = [this.view.width / 2, this.view.height / 2]): void {
    this.look(zoom(this.camera, factor, around, this.scene, this.view));
  }

  /** Where an event happened, from the stage's top left corner. */
  locate(event: MouseEvent): Point {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  private paint(last?: Painting): Painting {
    const painting = new Painting(this.scene, last);
    this.world.replaceChildren(...painting.layers);
    this.world.setAttribute("viewBox", `0 0 ${this.scene.width} ${this.scene.height}`);
    return painting;
  }

  private look(camera: Camera): void {
    this.camera = camera;
    const { x, y, scale } = camera;
    const { style, classList } = this.world;
    style.width = `${this.scene.width * scale}px`;
    style.height = `${this.scene.height * scale}px`;
    style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px)`; // Half a pixel would blur the layer.
    classList.toggle("onnxlab-far", scale < LEGIBLE.tags);
    classList.toggle("onnxlab-farthest", scale < LEGIBLE.text);
    for (const watcher of this.watchers) watcher();
  }
}
