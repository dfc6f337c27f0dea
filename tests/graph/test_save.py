import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import in_runtime, loads
from tests.support.quantized import with_weights
from tests.support.weights import NESTED_INPUTS, factor, factor_in_runtime, nested, scaling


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
    with pytest.raises(ol.InputError, match=r"m\.onnx: No space"):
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
    ("name", "problem"),
    [
        ("", "is a folder"),
        ("no/m.onnx", "does not exist"),
        ("m.txt", "as text"),
        ("m.pbtxt", "as text"),
        ("m.ORT", "own format"),
        ("m.pt", "PyTorch"),
        ("m" * 300, "too long"),
    ],
)
def test_a_bad_destination_is_explained(name, problem, unet, tmp_path):
    with pytest.raises(ol.InputError, match=problem):
        unet.model.save(tmp_path / name)


@pytest.mark.parametrize("backup", ["backup.onnx", "m.onnx.bak", "m (copy)", "m.json", "../outer.onnx"])
@pytest.mark.parametrize("external", [False, True])
def test_a_copy_of_the_graph_keeps_its_weights(backup, external, tmp_path):
    (folder := tmp_path / "models").mkdir()
    path = scaling(1).save(folder / "m.onnx", external_data=True)
    graph = onnx.load(path, load_external_data=False)
    graph.graph.initializer[0].external_data[0].value = "models/m.onnx.data" if "/" in backup else "./m.onnx.data"
    onnx.save(graph, folder / backup)
    scaling(2).save(path, external_data=external)
    scaling(3).save(path, external_data=True)
    assert (factor(folder / backup), factor_in_runtime(path)) == (1, 3)


def test_weights_that_another_tool_wrote_are_never_removed(tmp_path):
    onnx.save(scaling(1).to_proto(), path := tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    graph = path.read_bytes()
    for value in (2, 3, 4):
        scaling(value).save(path, external_data=True)
    assert len(files(tmp_path)) == 3
    path.write_bytes(graph)  # As from version control.
    assert factor_in_runtime(path) == 1


def test_a_graph_whose_weights_are_gone_does_not_get_others(tmp_path):
    scaling(1).save(tmp_path / "m.onnx", external_data=True).rename(tmp_path / "old.onnx")
    (tmp_path / "m.onnx.data").unlink()
    scaling(2).save(tmp_path / "m.onnx", external_data=True)
    with pytest.raises(ol.LoadError, match="missing"):
        ol.load(tmp_path / "old.onnx")


def test_saving_the_same_model_again_gives_the_same_files(tmp_path):
    scaling(1).save(tmp_path / "m.onnx", external_data=True)
    before = files(tmp_path)
    scaling(1).save(tmp_path / "m.onnx", external_data=True)
    assert files(tmp_path) == before
    assert set(before) == {"m.onnx", "m.onnx.data"}


@pytest.mark.parametrize("loaded", [False, True])
def test_a_model_is_not_saved_over_a_file_of_weights(loaded, tmp_path):
    onnx.save(scaling(1).to_proto(), path := tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    model = ol.load(path) if loaded else scaling(2)
    if loaded:
        path.unlink()
    before = files(tmp_path)
    with pytest.raises(ol.InputError, match="holds the weights of a model"):
        model.save(tmp_path / "w.bin")
    assert files(tmp_path) == before


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["inline", "external", "copy", "reload"]), *[st.sampled_from("abc")] * 2)))
def test_any_series_of_saves_and_copies_keeps_every_model_and_no_pile(tmp_path_factory, steps):
    folder, on_disk, loaded = tmp_path_factory.mktemp("series"), {}, []
    for number, (step, *names) in enumerate(steps[:10]):
        path, other = (folder / f"{name}.onnx" for name in names)
        if step in ("inline", "external"):
            on_disk[scaling(number).save(path, external_data=step == "external")] = number
        elif step == "copy" and other in on_disk and other != path:
            on_disk[shutil.copy(other, path)] = on_disk[other]
        elif other in on_disk:
            loaded.append((ol.load(other), on_disk[other]))
            on_disk[loaded[-1][0].save(path, external_data=True)] = on_disk[other]
        assert {path: factor_in_runtime(path) for path in on_disk} == on_disk
    assert all(factor(model) == value for model, value in loaded)
    for path in [*on_disk, *on_disk]:
        scaling(0).save(path)
    assert set(folder.iterdir()) == set(on_disk)


def test_a_file_that_cannot_be_removed_yet_goes_at_a_later_save(tmp_path, monkeypatch):
    path, unlink, replace = scaling(1).save(tmp_path / "m.onnx", external_data=True), os.unlink, os.replace
    opened = ol.load(path)

    def as_on_windows(action):
        def guarded(*paths):
            if Path(paths[-1]).name == "m.onnx.data":
                raise PermissionError(13, "The file is being used by another process")
            action(*paths)

        return guarded

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", as_on_windows(unlink))
        patch.setattr(os, "replace", as_on_windows(replace))
        scaling(2).save(path, external_data=True)
    assert (factor(opened), factor_in_runtime(path), len(files(tmp_path))) == (1, 2, 3)
    scaling(3).save(path, external_data=True)
    assert len(files(tmp_path)) == 2


KILLED = """
import os, signal, sys, onnxlab as ol
left, replace = int(sys.argv[2]), os.replace
def dying(*paths):
    global left
    if (left := left - 1) >= 0:
        replace(*paths)
    if left <= 0:
        os.kill(os.getpid(), signal.SIGKILL)
os.replace = dying
ol.load(sys.argv[1]).cast("float16").save(sys.argv[1], external_data=True)
"""


@pytest.mark.integration
@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_killed_save_leaves_a_whole_model_and_the_next_one_clears_up(renames, tmp_path):
    path = scaling(3).save(tmp_path / "m.onnx", external_data=True)
    assert subprocess.run([sys.executable, "-c", KILLED, path, str(renames)], check=False).returncode == -signal.SIGKILL
    assert factor_in_runtime(path) == 3
    assert len(files(tmp_path)) > 2
    scaling(4).save(path, external_data=True)
    assert len(files(tmp_path)) == 2


def test_saves_at_the_same_time_leave_one_whole_model(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda model: model.save(tmp_path / "m.onnx", external_data=True), map(scaling, range(16))))
    assert factor_in_runtime(tmp_path / "m.onnx") in range(16)
    assert len(files(tmp_path)) == 2


def test_the_weights_of_a_private_model_are_private(tmp_path):
    scaling(1).save(tmp_path / "m.onnx").chmod(0o600)
    scaling(2).save(tmp_path / "m.onnx", external_data=True)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600, 0o600]


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(ol.InputError, match="pipe"):
        scaling(1).save(pipe)
    assert pipe.is_fifo()


def test_weights_of_subgraphs_functions_and_constants_are_external_too(tmp_path):
    path = ol.load(nested()).save(tmp_path / "m.onnx", external_data=True)
    assert path.stat().st_size < 2000
    onnx.checker.check_model(path, full_check=True)
    expected = in_runtime(nested(), NESTED_INPUTS)
    for saved in (path, onnx.load(path), ol.load(path)):
        np.testing.assert_array_equal(in_runtime(saved, NESTED_INPUTS), expected)


def test_one_file_holds_the_bytes_that_protobuf_would_write(tmp_path):
    model = ol.load(nested())
    assert model.save(tmp_path / "m.onnx").read_bytes() == model.to_proto().SerializeToString()


@pytest.mark.parametrize("external", [False, True])
def test_saving_reads_a_weight_or_two_at_a_time(external, tmp_path):
    proto = scaling(1).to_proto()
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.ones(2**18, "f"), f"w{i}") for i in range(16))
    model = ol.load(ol.load(proto).save(tmp_path / "m.onnx", external_data=True))
    tracemalloc.start()
    model.save(tmp_path / "copy.onnx", external_data=external)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 2**20


@pytest.mark.parametrize("backup", ["backup", "../far/away"])
def test_a_backup_in_another_folder_never_gets_other_weights(backup, tmp_path):
    def model(value):
        return with_weights("g (float[512] x) => (float[512] y) { y = Add (x, w) }", {"w": np.full(512, value)})

    (path := tmp_path / "models/m.onnx").parent.mkdir()
    (copy := path.parent / backup / "m.onnx").parent.mkdir(parents=True)
    copy.write_bytes(model(1).save(path, external_data=True).read_bytes())
    model(2).save(path)
    model(3).save(path, external_data=True)
    copy.replace(path)
    if backup == "backup":
        assert in_runtime(path, {"x": np.zeros(512, np.float32)})[0][0] == 1
    else:
        assert not loads(path)


def test_what_is_no_path_is_refused(unet):
    with pytest.raises(ol.InputError, match="takes a path"):
        unet.model.save(None)
