from onnxlab.transforms.changes import Change, Changes


def test_print_lists_the_records_and_joins_those_that_repeat():
    changes = Changes(
        [
            Change("kept", False, "Stays float32.", "kept"),
            *(Change(name, True, "Computes in float16.", "cast") for name in "abcde"),
            *(Change(name, True, f"Clamped {name!r}.", "clamped") for name in "abcd"),
            Change("", False, "The result was not run.", "not_run"),
        ]
    )
    assert str(changes).splitlines() == [
        "5 nodes changed (a, b, c and 2 more): Computes in float16.",
        "4 nodes changed (a, b, c and 1 more): For example: Clamped 'a'.",
        "1 node left alone (kept): Stays float32.",
        "The result was not run.",
    ]
    assert str(Changes()) == "No changes."


def test_a_name_stays_text():
    changes = Changes([Change("\x1b[2J\n<b>", True, "Removed.", "removed")])
    assert str(changes) == "1 node changed (\\x1b[2J\\n<b>): Removed."
    assert "&lt;b&gt;" in changes._repr_html_()
