"""`onnxlab learn`: copy the course, and start JupyterLab on it."""

import os
import shutil
from argparse import Namespace
from pathlib import Path

from onnxlab.cli.open import shipped_notebooks, start_lab
from onnxlab.errors import InputError
from onnxlab.graph.atomic import user_path


def learn(options: Namespace) -> int:
    return start_lab(copy_course(user_path(options.folder).absolute())[0], options)


def copy_course(folder: Path) -> list[Path]:
    """An existing notebook holds a learner's work, and stays. Returns the course's own, without the tour."""
    sources = shipped_notebooks()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        fresh = [source for source in sources if not os.path.lexists(folder / source.name)]
        for source in fresh:
            shutil.copyfile(source, folder / source.name)
    except OSError as error:
        raise InputError(f"Cannot copy the course to {folder}: {error.strerror}. Name another folder.") from error
    kept = f" {len(sources) - len(fresh)} that were there stay as they are; delete one to get a new copy."
    print(f"Copied {len(fresh)} of {len(sources)} notebooks to {folder}.{'' if fresh == sources else kept}")
    return [folder / source.name for source in sources[1:]]
