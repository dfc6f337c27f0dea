import os

import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import in_runtime


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("external", [False, True])
def test_a_saved_model_runs_in_plain_onnx_runtime(external, unet, tmp_path):
    path = unet.model.save(tmp_path / "m.onnx", external_data=external)
    onnx.checker.check_model(path, full_check=True)
    assert len(files(tmp_path)) == 1 + external
    np.testing.assert_array_equal(in_runtime(path, unet.inputs), in_runtime(unet.model, unet.inputs))


@pytest.mark.parametrize(("external", "failing_write"), [(False, 1), (True, 1), (True, 2)])
def test_a_full_disk_leaves_the_old_files_whole(external, failing_write, unet, tmp_path, monkeypatch):
    unet.model.save(tmp_path / "m.onnx", external_data=external)
    before, writes = files(tmp_path), []

    def fsync(descriptor):
        writes.append(descriptor)
        if len(writes) == failing_write:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        unet.model.cast("float16").save(tmp_path / "m.onnx", external_data=external)
    assert files(tmp_path) == before


def test_saving_over_the_source_leaves_the_open_model_whole(unet, tmp_path):
    path = unet.model.save(tmp_path / "m.onnx", external_data=True)
    opened = ol.load(path)
    opened.cast("float16").save(path, external_data=True)
    assert len(files(tmp_path)) == 2
    np.testing.assert_array_equal(in_runtime(opened, unet.inputs), in_runtime(unet.model, unet.inputs))
    assert ol.load(path).select(dtype="float16")


def test_saving_onto_a_link_spares_its_target(unet, tmp_path):
    blob = unet.model.save(tmp_path / "blob.onnx")
    before = blob.read_bytes()
    (tmp_path / "link.onnx").symlink_to(blob)
    unet.model.cast("float16").save(tmp_path / "link.onnx")
    assert blob.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "problem"), [("", "is a folder"), ("no/m.onnx", "does not exist"), ("m.txt", "binary")]
)
def test_a_bad_destination_is_explained(name, problem, unet, tmp_path):
    with pytest.raises(ol.InputError, match=problem):
        unet.model.save(tmp_path / name)
