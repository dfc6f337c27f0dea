import io
import itertools
import math
import struct
import wave

import ipywidgets as w
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from onnxlab.course import _bits, _coordinates, _sampling
from tests.support.hostile import NAMES, named
from tests.support.models import parse, tower
from tests.support.widgets import fields, shown


def test_an_answer_is_missing_wrong_broken_or_right():
    demands = {"It is <b>four</b>.": lambda n: n + 1 == 5}
    marks = [ol.course.check(answer, demands) for answer in (..., 3, "4", 4)]
    assert [mark.ok for mark in marks] == [False, False, False, True]
    assert "Not answered" in repr(marks[0])
    assert "TypeError" in marks[2]._repr_html_()
    assert "&lt;b&gt;four" in marks[3]._repr_html_()


@given(st.floats(-65504, 65504, width=32))
def test_the_bits_of_float16_are_those_that_struct_packs(number):
    assert "".join(_bits.stored(number, np.float16).fields) == f"{int.from_bytes(struct.pack('>e', number)):016b}"


@pytest.mark.parametrize("dtype", _bits.TYPES[1:])
@given(st.floats(width=32, allow_nan=False))
def test_the_neighbours_are_the_next_of_all_the_type_s_numbers(dtype, number):
    width = 8 * np.dtype(dtype).itemsize
    with np.errstate(invalid="ignore"):
        every = np.arange(2**width, dtype=f"uint{width}").view(dtype).astype(np.float64)
    every = every[np.isfinite(every)]
    _, value, below, above = _bits.stored(number, dtype)
    expected = [max(every[every < value], default=math.nan), min(every[every > value], default=math.nan)]
    np.testing.assert_equal([below, above], expected)


@pytest.mark.parametrize(("number", "words"), [(70000, "overflow, and the type has no inf"), (1e-8, "underflow")])
def test_the_bits_follow_the_field(number, words):
    widget = ol.course.bits()
    fields(widget, w.FloatText)[0].value = number
    assert words in shown(widget)


@pytest.mark.parametrize("convention", _coordinates.CONVENTIONS)
def test_sampling_agrees_with_onnx_runtime_unless_that_only_copies(convention):
    sizes = [(2, 0.5), (3, 1.25), (4, 2), (5, 0.75), (7, 1.5), (8, 2.75)]
    for (length, scale), mode in itertools.product(sizes, _coordinates.MODES):
        page = _sampling.explained(convention, length, scale, mode)
        assert "same values" in page or (int(length * scale) == length and "only copies" in page), (length, scale, mode)


def test_inference_tells_only_what_is_known_by_its_step():
    widget = ol.course.inference(parse("g (float[N,6] x) => (float[A,B] y) { a = Neg (x) y = Transpose (a) }"))
    assert "[6,N]" not in shown(widget)
    fields(widget, w.IntSlider)[0].value = 2
    assert "so it givesyfloat32[" in shown(widget)
    assert "<img src=x" not in ol.course.inference(named(NAMES[0]))._repr_mimebundle_()["text/html"]
    with pytest.raises(ol.InputError, match="65 nodes"):
        ol.course.inference(tower(13))


def test_sounds_keep_their_loudness():
    (player,) = fields(ol.course.listen({"a": [[0.5, np.nan, -9]]}, 8000), w.Audio)
    with wave.open(io.BytesIO(player.value)) as file:
        assert np.frombuffer(file.readframes(3), "<i2").tolist() == [16383, 0, -32767]
