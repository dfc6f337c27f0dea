"""Run the notebooks that are named, and store their outputs: `make notebooks`."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
DOWNLOADS = "08_real_model.ipynb"


def refresh(path):
    notebook = nbformat.read(path, 4)
    quiet = ["--IPKernelApp.capture_fd_output=False"]  # As under pytest: what a GPU driver prints is no output.
    NotebookClient(notebook, record_timing=False, store_widget_state=False, extra_arguments=quiet).execute()
    del notebook.metadata["language_info"]
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        # Without its kernel a widget shows as an error. Without this entry, it shows as its picture.
        output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(name)
