from argparse import ArgumentParser
from typing import Literal

import ipywidgets as w
import pytest

import onnxlab as ol
from onnxlab.cli.transforming import add_parameters
from onnxlab.graph.elements import Nodes
from onnxlab.transforms.contract import declaration, transforms_of
from onnxlab.widgets.steps import Step
from tests.support.models import tower
from tests.support.widgets import fields, press


@pytest.fixture
def calls(monkeypatch):
    """Gives `Model` one more transform, which lists its calls."""
    calls = []

    def prune(
        self, share: float, nodes: Nodes | None = None, *, by: Literal["l1", "l2"] = "l2", rows: bool = False
    ) -> "Model":  # noqa: F821
        """Set small weights to `0`.

        Args:
            share: How many,
                up to 100%.
            nodes: Where.
            by: The norm.
            rows: Whole rows.
        """
        calls.append(Step("prune", (share,), {"nodes": nodes, "by": by, "rows": rows}))
        return self

    monkeypatch.setattr(ol.Model, "prune", prune, raising=False)
    transforms_of.cache_clear()
    yield calls
    transforms_of.cache_clear()


def test_a_method_declares_its_parameters(calls):
    found = transforms_of(ol.Model)["prune"]
    assert (found.summary, found.parameters[0].help) == ("Set small weights to 0.", "How many, up to 100%.")
    assert [(p.kind, p.required, p.default, p.choices) for p in found.parameters] == [
        ("number", True, None, ()),
        ("nodes", False, None, ()),
        ("text", False, "l2", ("l1", "l2")),
        ("flag", False, False, ()),
    ]


def test_a_new_method_gets_command_line_options(calls):
    add_parameters(command := ArgumentParser(), "prune")
    assert list(vars(command.parse_args(["0.5", "--nodes", "a", "--rows"])).values()) == [0.5, ["a"], [], "l2", True]
    assert "up to 100%" in command.format_help()


def test_a_new_method_gets_a_form(calls):
    lab = ol.explore(tower(1))
    lab.selection = "/layer.0/Neg"
    press(lab, "More…")
    fields(lab, w.FloatText)[0].value, fields(lab, w.Checkbox)[-1].value = 0.25, True
    press(lab, "Prune")
    assert calls == [Step("prune", (0.25,), {"nodes": ("/layer.0/Neg",), "by": "l2", "rows": True})]


def test_an_incomplete_declaration_is_refused():
    def untyped(self, table: dict[str, int]): ...
    def undescribed(self, n: int): ...

    with pytest.raises(TypeError, match="'table' in untyped has no form"):
        declaration(untyped)
    with pytest.raises(TypeError, match="does not describe 'n'"):
        declaration(undescribed)
