"""Time the explorer in JupyterLab and Chromium, beside Netron in the same run.

pip install netron
python -m benchmarks.explorer [netron] [scaling] [weights] [latency]
"""

import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import netron
import onnx
from playwright.sync_api import Browser, Page, sync_playwright
from playwright.sync_api import TimeoutError as TooSlowError

import onnxlab as ol
from benchmarks.models import chain, grid, heavy
from tests.support.jupyter import CHROMIUM_FLAGS, Notebook, find_chromium, onnxlab_open
from tests.support.real import ADDRESSES

NETRON_PATIENCE_S = 120
_ONLY_LOCALHOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"  # Netron's page would report its use.
_STOPWATCH = """selector => {
  let start;
  for (const type of ["keydown", "pointerup"]) addEventListener(type, e => { start = e.timeStamp; }, true);
  const old = new Set(document.querySelectorAll(selector));
  window.took = undefined;
  const look = () => {
    if (![...document.querySelectorAll(selector)].some(found => !old.has(found))) return requestAnimationFrame(look);
    requestAnimationFrame(() => { window.took = performance.now() - start; });
  };
  look();
}"""
_FRAMES = """() => {
  window.frames_ms = [];
  let last;
  const tick = now => { if (last) frames_ms.push(now - last); last = now; requestAnimationFrame(tick); };
  requestAnimationFrame(tick);
}"""
_WATCH_NETRON = """const look = () => {
  const button = document.getElementById("message-button");
  // The same button later offers to cancel a long layout.
  if (document.body?.matches(".notification, .alert") && button.innerText === "Accept") button.click();
  requestAnimationFrame(document.querySelector("body.default #origin .node") ? () => console.log("drawn") : look);
};
look();"""


def answered(page: Page, act: Callable[[], object], selector: str) -> float:
    """Seconds from the last key or click of `act` to the frame after the one that paints a new `selector`."""
    page.evaluate(_STOPWATCH, selector)
    act()
    return page.wait_for_function("window.took", timeout=600_000, polling=200).json_value() / 1000


def opens(notebook: Notebook, path: Path, *, settle: bool = True) -> float:
    def run() -> None:
        notebook.cells.first.locator(".cm-content").click()
        notebook.keys("Control+a")
        notebook.page.keyboard.insert_text(f"import onnxlab as ol; lab = ol.explore({str(path)!r}); lab")
        notebook.keys("Control+Enter")

    took = answered(notebook.page, run, "[data-onnxlab-drawn]")
    notebook.use(0)
    if settle:  # Or the inference that follows one picture would slow the next.
        notebook.page.set_default_timeout(600_000)
        notebook.python("lab.model.check();")
    return took


def restart(notebook: Notebook) -> None:
    notebook.page.get_by_role("button", name="Restart the kernel").first.click()
    notebook.page.get_by_role("button", name="Confirm Kernel Restart").click()
    time.sleep(5)
    notebook.python("pass")


def netron_opens(browser: Browser, path: Path, repeats: int) -> float:
    """Its question about cookies is answered at once. A first visit, which is not timed, fills the browser's cache."""
    context = browser.new_context(viewport={"width": 1500, "height": 1100})
    context.add_init_script(_WATCH_NETRON)
    times = []
    try:
        for _ in range(repeats + 1):
            page, start = context.new_page(), time.perf_counter()
            _, port = netron.serve(str(path), address=("127.0.0.1", 0))
            with page.expect_console_message(lambda line: line.text == "drawn", timeout=NETRON_PATIENCE_S * 1000):
                page.goto(f"http://127.0.0.1:{port}")
            times.append(time.perf_counter() - start)
            page.close()
            if times[0] > 20:
                return times[0]
    except TooSlowError:
        return float("inf")
    finally:
        context.close()
        netron.stop()
    return statistics.median(times[1:])


def beside_netron(notebook: Notebook, folder: Path) -> None:
    for name, address in ADDRESSES.items():
        path = ol.load(address).save(folder / f"{name}.onnx")
        restart(notebook)
        cold = opens(notebook, path)
        warm = statistics.median(opens(notebook, path) for _ in range(3))
        peer = netron_opens(notebook.page.context.browser, path, 3)
        over, peer = "over " * (peer > NETRON_PATIENCE_S), min(peer, NETRON_PATIENCE_S)
        print(f"{name}: {warm:.2f} s, and {cold:.2f} s with the import; Netron {over}{peer:.1f} s,", end=" ")
        print(f"{over}{peer / warm:.1f} and {over}{peer / cold:.1f} times ours")


def scaling(notebook: Notebook, folder: Path) -> None:
    for scoped in (True, False):
        times = []
        for blocks in (2_000, 20_000):
            onnx.save(chain(blocks, scoped=scoped), folder / "chain.onnx")
            restart(notebook)
            notebook.python("import onnxlab as ol; ol.explore;")
            times.append(opens(notebook, folder / "chain.onnx", settle=False))
        names = "with" if scoped else "without"
        print(f"100,000 nodes {names} names: {times[1]:.1f} s, {times[1] / times[0]:.1f} times that of 10,000")


def weights(notebook: Notebook, folder: Path) -> None:
    resident = "import psutil, onnxlab as ol; ol.explore; print(psutil.Process().memory_info().rss / 1e6)"
    restart(notebook)
    before = float(notebook.python(resident))
    took = opens(notebook, heavy(folder / "heavy.onnx"))
    print(f"2.1 GB of weights: {took:.2f} s, and {float(notebook.python(resident)) - before:.0f} MB more memory")


def latency(notebook: Notebook, folder: Path) -> None:
    page = notebook.page
    restart(notebook)
    for name, address in ADDRESSES.items():
        opens(notebook, ol.load(address).save(folder / f"{name}.onnx"))
        clicks, toggles = [], []
        for _ in range(8):
            notebook.press("Fit")
            groups = notebook.stage.locator("[data-kind=closed]")
            sign = groups.nth(groups.count() // 2).locator(".onnxlab-sign")
            toggles.append(answered(page, lambda sign=sign: sign.click(force=True), "[data-kind=open]"))
        notebook.press("Fit")
        nodes = notebook.stage.locator("[data-kind=node]").all()
        for node in nodes[:: max(1, len(nodes) // 12)]:
            clicks.append(answered(page, lambda node=node: node.click(force=True), ".onnxlab-subject"))
        print(f"{name}: select {_spread(clicks)}; open a group {_spread(toggles)}")

    onnx.save(grid(45), folder / "grid.onnx")
    opens(notebook, folder / "grid.onnx")
    notebook.stage.focus()
    answered(page, lambda: notebook.keys("e"), "[data-id='node:/row.44/Mul_0']")
    notebook.press("Fit")
    page.evaluate(_FRAMES)
    page.wait_for_timeout(1000)
    idle = statistics.median(page.evaluate("frames_ms.splice(0)"))
    area = notebook.stage.bounding_box()
    page.mouse.move(x := area["x"] + 10, y := area["y"] + 10)
    page.mouse.down()
    for shift in (80, 0, 80, 0):
        page.mouse.move(x + shift, y + shift, steps=40)
    page.mouse.up()
    frames = page.evaluate("frames_ms")
    slowest = statistics.quantiles(frames, n=20)[-1]
    print(f"panning 2,025 nodes: 95% of frames take at most {slowest:.1f} ms, {slowest / idle:.1f} times an idle one")


def _spread(seconds: list[float]) -> str:
    return f"{1000 * statistics.median(seconds):.0f} ms (slowest {1000 * max(seconds):.0f})"


def main() -> None:
    logging.disable()
    parts = {"netron": beside_netron, "scaling": scaling, "weights": weights, "latency": latency}
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        ol.examples.unet().model.save(folder / "first.onnx")
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[*CHROMIUM_FLAGS, _ONLY_LOCALHOST])
        with onnxlab_open(folder, "first.onnx") as address:
            notebook = Notebook(browser, address)
            for part in sys.argv[1:] or parts:
                parts[part](notebook, folder)


if __name__ == "__main__":
    main()
