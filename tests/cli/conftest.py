import json
import shlex

import pytest

from onnxlab.cli import main


@pytest.fixture
def run(capsys):
    """Gives the exit status, stdout (parsed, with --json) and stderr of a command line."""

    def run(line):
        status, printed = main(shlex.split(line)), capsys.readouterr()
        strict = {"parse_constant": lambda name: pytest.fail(f"{name} is no JSON")}
        return status, json.loads(printed.out, **strict) if "--json" in line else printed.out, printed.err

    return run
