import zipfile
from collections import UserDict
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import onnxlab as ol
from tests.support.models import parse

TOKENS = parse("""g (int64[B,S] input_ids, int64[B,S] attention_mask) => (int64[B,S] y) {
    y = Mul (input_ids, attention_mask) }""")


def passing(type_="float[2]"):
    return parse(f"g ({type_} x) => ({type_} y) {{ y = Identity (x) }}")


class Tensor:
    """Refuses what torch's refuses: to be read while it needs a gradient, lies on a GPU, or is bfloat16."""

    def __init__(self, values, dtype="torch.float32", requires_grad=False, device="cpu"):
        self.values, self.dtype, self.requires_grad, self.device = values, dtype, requires_grad, device

    def detach(self):
        return Tensor(self.values, self.dtype, False, self.device)

    def cpu(self):
        return Tensor(self.values, self.dtype, self.requires_grad)

    def float(self):
        return Tensor(self.values, "torch.float32", self.requires_grad, self.device)

    def numpy(self):
        if self.requires_grad:
            raise RuntimeError("It requires grad.")
        if self.device != "cpu" or self.dtype == "torch.bfloat16":
            raise TypeError("NumPy cannot hold it.")
        return np.array(self.values, self.dtype.removeprefix("torch."))

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


@pytest.mark.parametrize("type_", ["float", "float16", "bfloat16", "int64"])
def test_inputs_come_as_people_have_them(type_, tmp_path):
    np.savez(tmp_path / "in.npz", x=[2.0, 3.0])
    np.savez_compressed(tmp_path / "unnamed.npz", [2, 3])
    model = passing(f"{type_}[2]")
    for inputs in (
        *({"x": [2, 3]}, (2, 3), np.float64([2, 3]), np.int32([2, 3]), np.array([3, 0, 2], ">f4")[::-2]),
        *(np.array([2, 3], ml_dtypes.bfloat16), onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([2, 3]))),
        *(Tensor([2, 3], "torch.bfloat16", True, "cuda"), {"x": [Tensor(2, requires_grad=True), Tensor(3)]}),
        *(tmp_path / "in.npz", str(tmp_path / "in.npz"), tmp_path / "unnamed.npz"),
    ):
        found = model.run(inputs)["y"]
        assert (found.dtype, found.tolist()) == (model.inputs[0].dtype, [2, 3])


def test_compare_takes_a_tensor_as_one_sample():
    model = passing()
    assert ol.compare(model, model.cast("float16"), Tensor([2, 3], requires_grad=True)).error == 0


def test_text_comes_as_strings_or_bytes():
    for inputs in (["a", "ü"], np.array(["a", "ü"]), np.array([b"a", "ü".encode()])):
        assert passing("string[2]").run({"x": inputs})["y"].tolist() == ["a", "ü"]


def test_a_tokenizer_s_output_is_taken_without_what_the_model_lacks():
    one = {"input_ids": [5, 6, 7], "attention_mask": [1, 1, 0], "token_type_ids": [0, 0, 0]}
    encoding = SimpleNamespace(ids=[5, 6, 7], attention_mask=[1, 1, 0], type_ids=[0, 0, 0])
    tensors = UserDict({name: Tensor([value], "torch.int32") for name, value in one.items()})
    for inputs in (UserDict(one), tensors, dict(tensors), encoding, [encoding]):
        assert TOKENS.run(inputs)["y"].tolist() == [[5, 6, 0]]
        assert ol.compare(TOKENS, TOKENS, inputs).ok


def test_an_error_names_its_input_and_not_all_of_a_long_cache():
    model = parse(f"g ({', '.join(f'float x{i}' for i in range(60))}) => (float y) {{ y = Neg (x0) }}")
    with pytest.raises(ol.InputError, match="'x59' is missing") as raised:
        model.run({f"x{i}": 1.0 for i in range(59)})
    assert "'x30'" not in str(raised.value)


def test_a_mask_that_hides_padding_is_not_dropped():
    model = parse("g (int64[B,S] input_ids) => (int64[B,S] y) { y = Neg (input_ids) }")
    assert model.run({"input_ids": [[5, 6]], "attention_mask": [[1, 1]]})["y"].tolist() == [[-5, -6]]
    with pytest.raises(ol.InputError, match="no input 'attention_mask'"):
        model.run({"input_ids": [[5, 0]], "attention_mask": [[1, 0]]})


@pytest.mark.parametrize(
    ("type_", "inputs", "problem"),
    [
        ("float[2]", {}, "'x' is missing"),
        ("float[2]", {"xx": [1, 2]}, "Did you mean 'x'"),
        ("float[2]", {"x": [1, 2], "more": 1}, "no input 'more'"),
        ("float[2]", {"x": None}, "it is None"),
        ("float[2]", [1, 2, 3], r"shape is \[3\]"),
        ("float[N,2]", [1, 2], "batch axis"),
        ("float[N,2]", [[1, 2], [3]], "pad them"),
        ("float[2]", [1e60, 1], "cannot hold its value 1e"),
        ("float16[2]", [0, 1e-9], "cannot hold its value 1e-09"),
        ("float[2]", [1j, 1], "complex"),
        ("float[2]", ["1", "2"], "text"),
        ("float[2]", np.zeros(2, "V2"), "Save it as float32"),
        ("int64[2]", [1.5, 1], "cannot hold its value 1.5"),
        ("int64[2]", [np.nan, 1], "cannot hold its value nan"),
        ("int32[2]", [2**31, 1], "cannot hold its value 2147483648"),
        ("uint8[2]", [-1, 1], "cannot hold its value -1"),
        ("bool[2]", [2, 1], "cannot hold its value 2"),
        ("string[2]", [1, 2], "not text"),
    ],
)
def test_bad_inputs_are_told_what_the_model_takes(type_, inputs, problem):
    with pytest.raises(ol.InputError, match=rf"{problem}.*takes 'x' \w+\[(N,)?2\]"):
        passing(type_).run(inputs)


def test_a_few_tiny_values_and_given_infinities_are_no_loss():
    assert passing("float16[3]").run([1e-9, 1, -np.inf])["y"].tolist() == [0, 1, -np.inf]


def test_a_pickle_is_never_read(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    np.savez(tmp_path / "in.npz", x=np.array([Trap(), Trap()]))
    np.save(tmp_path / "in.npy", np.array([Trap(), Trap()]))
    with zipfile.ZipFile(tmp_path / "in.pt", "w") as archive:
        archive.write(tmp_path / "in.npy", "pickled")
        archive.writestr("archive/version", "3")
    for name in ("in.npz", "in.npy", "in.pt"):
        with pytest.raises(ol.InputError, match="plain arrays"):
            passing().run(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_generated_inputs_are_seeded_and_declared(block):
    first, second = block.model.run(), block.model.run()
    np.testing.assert_array_equal(first["hidden"], second["hidden"])
    assert "generated inputs" in repr(first)


def test_texts_of_different_lengths_are_a_sample_each():
    ids, masks = [[5, 6, 7], [8]], [[1, 1, 1], [1]]
    encodings = [SimpleNamespace(ids=a, attention_mask=b, type_ids=b) for a, b in zip(ids, masks, strict=True)]
    for inputs in (encodings, UserDict(input_ids=ids, attention_mask=masks)):
        coverage = ol.compare(TOKENS, TOKENS, inputs).coverage
        assert (coverage.given, coverage.dimensions) == (2, {"B": (1, 1), "S": (1, 3)})
