"""The picture that a saved notebook shows where the explorer does not run.

It is an output of its own: for a widget whose kernel is gone, Jupyter shows an error and none of its other forms.
"""

import hashlib

from IPython.display import DisplayHandle, display

from onnxlab.draw.markup import line, page, tag
from onnxlab.draw.pages import picture
from onnxlab.draw.scene import Scene

MOST_BOXES = 150


class Still:
    def __init__(self, scene: Scene, caption: str) -> None:
        self.mark = "onnxlab-still-" + hashlib.sha256(f"{caption}{scene}".encode()).hexdigest()[:12]
        """The class by which the running explorer hides it. It is the same in each run, as is the saved notebook."""
        self._scene, self._caption = scene, caption
        self._handles: list[DisplayHandle] = []

    def show(self) -> None:
        self._handles.append(display(self._bundle(), raw=True, display_id=True))  # type: ignore[no-untyped-call]

    def update(self, scene: Scene, caption: str) -> None:
        self._scene, self._caption = scene, caption
        for handle in filter(None, self._handles):
            handle.update(self._bundle(), raw=True)  # type: ignore[no-untyped-call]

    def _bundle(self) -> dict[str, str]:
        markup = tag("div", page(line(self._caption), picture(self._scene)), class_=self.mark)
        return {"text/html": str(markup), "text/plain": f"<Picture of {self._caption}>"}
