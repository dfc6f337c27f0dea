"""`onnxlab open`: write a fresh notebook, and start JupyterLab on it."""

import itertools
import os
import re
from argparse import Namespace
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import quote

import nbformat
import nbformat.v4 as nb

from onnxlab.errors import InputError
from onnxlab.graph.atomic import user_path
from onnxlab.model import load
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.sample_files import files_of

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def open_lab(options: Namespace) -> int:
    notebook = write_notebook(options.model, options.inputs)
    print(f"Wrote {notebook}.")
    return start_lab(notebook, options)


def shipped_notebooks() -> list[Path]:
    """The tour, then the course."""
    return sorted(Path(str(distribution("onnxlab").locate_file("onnxlab/notebooks"))).glob("*.ipynb"))


def start_lab(notebook: Path, options: Namespace) -> int:
    print("Starting JupyterLab; Ctrl-C stops it.", flush=True)
    from jupyterlab.labapp import LabApp

    arguments = ["--ip=127.0.0.1", f"--ServerApp.root_dir={notebook.parent}"]
    arguments += [f"--LabApp.default_url=/lab/tree/{quote(notebook.name)}"]
    if options.port is not None:
        arguments.append(f"--port={options.port}")
    if options.no_browser:
        arguments.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # As in most containers.
        arguments.append("--allow-root")
    LabApp.launch_instance(arguments)  # type: ignore[no-untyped-call]
    return 0


def write_notebook(source: str | None, inputs: str | None) -> Path:
    """A bad model or bad inputs are refused here, before there is a file or a server."""
    if source is None:
        if inputs is not None:
            raise InputError("--inputs needs a model. Write `onnxlab open MODEL --inputs FILE`.")
        return _write_fresh("onnxlab-tour", shipped_notebooks()[0].read_text(encoding="utf-8"))
    model = load(source)
    lines = ["import onnxlab as ol", ""]
    if inputs is None:
        lines += ["inputs = None  # Generated. Real ones find real faults: {name: array}, or the path of an .npz file."]
    else:
        prepare(model._ir, files_of(inputs)[0])
        lines += [f"inputs = {str(user_path(inputs).absolute())!r}"]
    lines += [f"lab = ol.explore({model._origin or source!r}, inputs)", "lab"]
    cells = [
        nb.new_markdown_cell("Run the next cell (Shift+Enter) to see the model."),
        nb.new_code_cell("\n".join(lines)),
    ]
    stem = re.sub(r"\W+", "-", Path(model._origin or "model").stem)
    return _write_fresh(
        f"explore-{stem}", nbformat.writes(nb.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL}))
    )


def _write_fresh(stem: str, text: str) -> Path:
    paths = (Path.cwd() / (f"{stem}-{n}.ipynb" if n > 1 else f"{stem}.ipynb") for n in itertools.count(1))
    path = next(path for path in paths if not os.path.lexists(path))
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path
