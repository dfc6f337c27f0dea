"""Sounds to compare by ear."""

from collections.abc import Mapping

import ipywidgets as w
import numpy as np
import numpy.typing as npt
from IPython.display import Audio

from onnxlab.draw.markup import page


class _Players(w.VBox):  # type: ignore[misc]  # ipywidgets has no types.
    def __repr__(self) -> str:
        return f"<{len(self.children)} sounds to play, once this cell has run>"


def listen(sounds: Mapping[str, npt.ArrayLike], rate: int) -> w.Widget:
    """A widget with a player for each of `sounds`, by its title. `rate` is in samples a second.

    Samples are cut off at -1 and 1, NaN is silent, and nothing is made louder, so that the sounds can be compared.
    """

    def player(title: str) -> w.Widget:
        samples = np.nan_to_num(np.ravel(sounds[title]).astype(np.float64)).clip(-1, 1)
        wave = Audio(samples, rate=rate, normalize=False).data  # type: ignore[no-untyped-call]
        return w.HBox([w.Audio(value=wave, format="wav", autoplay=False, loop=False), w.HTML(str(page(title)))])

    return _Players([*map(player, sounds)])
