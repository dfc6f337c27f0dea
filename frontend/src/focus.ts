/** Who gets the keys: the explorer from a click in it until a click or a move elsewhere, and else Jupyter. */

const OWN = /^(.|Arrow\w+|Escape|Backspace|Home|Enter)$/;

/**
 * Jupyter takes single keys for its cells, such as D, D to delete one. It gets the focus whenever a click lands on
 * text, or a button is disabled or goes away, so the keys are passed on to `stage` from wherever they arrive.
 */
export function holdKeys(frame: () => Element, stage: HTMLElement, alone: boolean, signal: AbortSignal): void {
  let engaged = alone;
  const note = ({ type, target }: Event) => {
    if (!(target instanceof Node)) return;
    engaged = alone || frame().contains(target) || (engaged && type === "focusin" && target.contains(frame()));
    // Jupyter leaves the focus where it is, on a click beside the output of the same cell.
    if (engaged || !frame().contains(document.activeElement)) return;
    frame().parentElement?.closest<HTMLElement>("[tabindex]")?.focus({ preventScroll: true });
  };
  const decide = (event: KeyboardEvent) => {
    const { key, target } = event;
    if (!(target instanceof Element)) return;
    const isJupyters = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && key === "Enter");
    const isTyping = target.matches("input, textarea, select");
    // Jupyter reads this mark after this listener has run, so Ctrl-S and Shift-Enter can be left to it.
    frame().toggleAttribute("data-lm-suppress-shortcuts", isTyping || !isJupyters);
    // ipywidgets would send the Enter first, and the field's text after it.
    if (key === "Enter" && target.matches(".onnxlab .widget-text input")) {
      target.dispatchEvent(new Event("change", { bubbles: true }));
    }
    const isPress = target.matches("button, summary") && (key === " " || key === "Enter");
    const closesMenu = key === "Escape" && target.closest(".onnxlab-menu");
    if (!engaged || target === stage || isJupyters || isTyping || isPress || closesMenu || !OWN.test(key)) return;
    event.stopImmediatePropagation();
    event.preventDefault();
    stage.focus({ preventScroll: true });
    stage.dispatchEvent(new KeyboardEvent("keydown", event));
  };
  const options = { capture: true, signal };
  window.addEventListener("pointerdown", note, options);
  window.addEventListener("focusin", note, options);
  window.addEventListener("keydown", decide, options);

  const seen = new WeakSet<Element>();
  const forms = new MutationObserver(() => {
    const field = engaged ? frame().querySelector<HTMLInputElement>(".onnxlab-first input") : null;
    if (!field?.offsetParent || seen.has(field)) return;
    seen.add(field);
    field.focus({ preventScroll: true });
    field.select();
  });
  const watchForms = () => {
    const panel = frame().querySelector(".onnxlab-result");
    if (panel) forms.observe(panel, { childList: true, subtree: true, attributeFilter: ["class", "style"] });
  };
  window.addEventListener("pointerdown", watchForms, options);
  window.addEventListener("keydown", watchForms, options);
  signal.addEventListener("abort", () => forms.disconnect());
}
