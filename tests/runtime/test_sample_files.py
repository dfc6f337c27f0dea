import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import parse

SQUARE = parse("g (float[1] x) => (float[1] y) { p = Mul (x, x) y = Sqrt (p) }")
MINUS = parse("g (float[1] a, float[1] b) => (float[1] y) { y = Sub (a, b) }")


def data_set(folder, values, names=None):
    folder.mkdir()
    for index, value in enumerate(values):
        tensor = onnx.numpy_helper.from_array(np.float32([value]), names and names[index])
        onnx.save_tensor(tensor, folder / f"input_{index}.pb")
    return folder


@pytest.mark.parametrize("name", ["loud.npy", "LOUD.NPY", "loud.Npz", "test_data_set_10"])
def test_every_sample_in_a_folder_is_used(name, tmp_path):
    np.savez(tmp_path / "a.npz", x=[1.5])
    for stray in ("._a.npz", "notes.txt"):
        (tmp_path / stray).write_text("no sample")
    assert ol.compare(SQUARE, SQUARE.cast("float16"), tmp_path).ok
    if "." in name:
        with (tmp_path / name).open("wb") as file:
            (np.savez if name.endswith("z") else np.save)(file, [300.0])
    else:
        data_set(tmp_path / name, [300])
    assert not ol.compare(SQUARE, SQUARE.cast("float16"), tmp_path).ok


@pytest.mark.parametrize(("names", "expected"), [(None, 3), (["data_0", "data_1"], 3), (["b", "a"], -3)])
def test_a_data_set_goes_by_the_names_of_the_inputs_or_else_by_position(names, expected, tmp_path):
    folder = data_set(tmp_path / "test_data_set_0", [5, 2], names)
    assert MINUS.run(folder)["y"] == expected
    assert ol.compare(MINUS, MINUS.cast("float16"), folder).ok


@pytest.mark.parametrize(("values", "cause"), [([1], "'b' is missing"), ([1, 2, 3], "input_2.pb is for no input")])
def test_a_data_set_that_does_not_fit_is_named(values, cause, tmp_path):
    data_set(tmp_path / "test_data_set_0", values)
    with pytest.raises(ol.InputError, match=f"test_data_set_0.*{cause}"):
        ol.compare(MINUS, MINUS, tmp_path)


@pytest.mark.parametrize("content", [b"", b"no tensor"])
def test_a_damaged_tensor_is_named(content, tmp_path):
    (data_set(tmp_path / "set", [1]) / "input_0.pb").write_bytes(content)
    with pytest.raises(ol.InputError, match=r"input_0\.pb holds no whole ONNX tensor"):
        SQUARE.run(tmp_path / "set")
