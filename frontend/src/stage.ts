/** The SVG element with its scene and its camera. */

import { type Camera, follow, opening, pan, type Size, whole, zoom } from "./camera";
import { svg } from "./dom";
import { mark, paint } from "./paint";
import type { Marks, Point, Scene } from "./scene";

export class Stage {
  readonly world = svg("g", {});
  readonly element = svg("svg", { class: "onnxlab-stage", tabindex: 0, "aria-label": "The model's graph" }, [
    this.world,
  ]);
  camera: Camera = { x: 0, y: 0, scale: 1 };
  /** `undefined` until the element is in the page and has a size. */
  private measured?: Size;

  constructor(public scene: Scene) {
    this.world.replaceChildren(...paint(scene));
  }

  get view(): Size {
    return this.measured ?? { width: 0, height: 0 };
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
    if (this.measured) this.look(follow(this.camera, this.scene, scene, this.view));
    this.scene = scene;
    this.world.replaceChildren(...paint(scene));
  }

  mark(marks: Marks): void {
    mark(this.world, marks);
  }

  fit(): void {
    this.look(whole(this.scene, this.view));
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

  private look(camera: Camera): void {
    this.camera = camera;
    this.world.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  }
}
