import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxlab as ol
from onnxlab.graph.weight_files import WeightFile
from tests.support.models import in_runtime
from tests.support.weights import NESTED_INPUTS, factor, nested, scaling


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model").mkdir()
    onnx.save(scaling(1).to_proto(), tmp_path / "model/m.onnx", save_as_external_data=True, location="w.bin")
    return tmp_path / "model/m.onnx"


def declare(path, key, value):
    proto = onnx.load(path, load_external_data=False)
    next(entry for entry in proto.graph.initializer[0].external_data if entry.key == key).value = value
    path.write_bytes(proto.SerializeToString())


def rewrite_with_old_times(file):
    was = file.stat()
    file.write_bytes(bytes(was.st_size))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [lambda file: file.write_bytes(bytes(8192)), lambda file: file.write_bytes(b""), rewrite_with_old_times],
    ids=["rewritten", "truncated", "old times"],
)
@pytest.mark.parametrize(
    "use",
    [
        factor,
        lambda model: model.tensor("w").value,
        lambda model: model.to_proto(),
        lambda model: model.cast("float16").to_proto(),
        lambda model: model.save("copy.onnx"),
        lambda model: model.edit(lambda graph: graph.tensors()["w"].values),
    ],
    ids=["run", "value", "to_proto", "cast", "save", "edit"],
)
def test_a_file_that_was_written_to_is_an_error(change, use, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    model = ol.load(path)
    change(path.with_name("w.bin"))
    with pytest.raises(ol.LoadError, match=r"w\.bin has changed"):
        use(model)
    assert sorted(file.name for file in path.parent.iterdir()) == ["m.onnx", "w.bin"]


def replace(file):
    file.with_name("new").write_bytes(bytes(8192))
    file.with_name("new").replace(file)


@pytest.mark.parametrize(
    "change",
    [
        replace,
        lambda file: shutil.rmtree(file.parent),
        lambda file: file.rename(file.with_name("moved")),
        lambda file: file.chmod(0o400),
        lambda file: file.with_name("twin").hardlink_to(file),
    ],
    ids=["replaced", "deleted", "moved", "chmod", "linked"],
)
def test_a_file_whose_bytes_are_left_gives_the_old_values(change, path):
    model = ol.load(path)
    change(path.with_name("w.bin"))
    assert factor(model) == 1


def test_an_array_that_was_handed_out_never_changes(path):
    value = ol.load(path).tensor("w").value
    path.with_name("w.bin").write_bytes(b"")
    assert value.sum() == 2048


def test_a_model_with_external_weights_can_be_pickled(path):
    assert factor(pickle.loads(pickle.dumps(ol.load(path)))) == 1


def test_a_file_for_each_weight_does_not_use_up_the_open_files(tmp_path):
    proto = scaling(1).to_proto()
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.full(512, i, "f"), f"w{i}") for i in range(200))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    before = len(list(Path("/dev/fd").iterdir()))
    model = ol.load(tmp_path / "m.onnx")
    assert model.tensor("w199").value[0] == 199
    assert len(list(Path("/dev/fd").iterdir())) - before < 20
    replace(tmp_path / "w198")
    with pytest.raises(ol.LoadError, match="w198 has changed"):
        model.to_proto()


def test_weights_open_through_links_as_in_a_download_cache(path, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "w.bin"):
        (tmp_path / "snapshot" / name).symlink_to(path.with_name(name))
    assert factor(tmp_path / "snapshot/m.onnx") == 1


@pytest.mark.parametrize(("place", "allowed"), [("blobs/ab", True), ("models--a--b/blobs", True), ("other", False)])
def test_links_in_the_hugging_face_cache_may_lead_to_its_blobs(place, allowed, path, tmp_path):
    snapshot = tmp_path / "hub/models--a--b/snapshots/0123/onnx"
    for name, folder in (("m.onnx", tmp_path / "hub/blobs/cd"), ("w.bin", tmp_path / "hub" / place)):
        for each in (folder, snapshot):
            each.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(path.with_name(name).rename(folder / name))
    if allowed:
        assert factor(snapshot / "m.onnx") == 1
    else:
        with pytest.raises(ol.LoadError, match="outside the model's folder"):
            ol.load(snapshot / "m.onnx")


@pytest.mark.parametrize("location", ["../private", "link", "up/private"])
def test_weights_outside_the_folder_are_refused(location, path, tmp_path):
    path.with_name("w.bin").rename(tmp_path / "private")
    path.with_name("link").symlink_to("../private")
    path.with_name("up").symlink_to("..")
    declare(path, "location", location)
    with pytest.raises(ol.LoadError, match="outside the model's folder"):
        ol.load(path)


@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        ("length", "4096", "`length` of 4,096 bytes"),
        ("length", "9000", "`length` of 9,000 bytes"),
        ("offset", "8", "truncated"),
        ("offset", "-8", "must be a number of bytes"),
        ("location", "other.bin", r"other\.bin, which is missing"),
    ],
)
def test_a_wrong_reference_is_refused(key, value, problem, path):
    declare(path, key, value)
    with pytest.raises(ol.LoadError, match=problem):
        ol.load(path)


def test_check_reads_no_large_weight_wherever_it_is(tmp_path, monkeypatch):
    path, reads = ol.load(nested()).save(tmp_path / "m.onnx", external_data=True), []
    monkeypatch.setattr(WeightFile, "read", lambda *arguments: reads.append(arguments))
    assert (ol.load(path).check(), reads) == ([], [])


@pytest.mark.parametrize("fits_a_protobuf", [True, False])
def test_weights_run_wherever_they_are(fits_a_protobuf, tmp_path, monkeypatch):
    model = ol.load(ol.load(nested()).save(tmp_path / "m.onnx", external_data=True))
    if not fits_a_protobuf:
        monkeypatch.setattr("onnxlab.runtime.initializers.PROTOBUF_LIMIT", 0)
    np.testing.assert_array_equal(model.run(NESTED_INPUTS)["y"], in_runtime(nested(), NESTED_INPUTS)[0])


@pytest.mark.parametrize("read", [False, True])
def test_an_edit_keeps_weights_wherever_they_are(read):
    def look(graph):
        for part in (graph, *graph.subgraphs(), *graph.functions):
            assert all(node.attrs["value"].values.any() for node in part.nodes if read and node.op == "Constant")

    edited = ol.load(nested()).edit(look)
    np.testing.assert_array_equal(in_runtime(edited, NESTED_INPUTS), in_runtime(nested(), NESTED_INPUTS))
