"""The explorer without a page: outside a kernel, a button's work is done when its click returns."""

import html
import re

import ipywidgets as w


def parts(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from parts(child)


def button(lab, label):
    return next(part for part in parts(lab) if isinstance(part, w.Button) and part.description == label)


def press(lab, *labels):
    for label in labels:
        assert not button(lab, label).disabled
        button(lab, label).click()


def shown(lab):
    markup = " ".join(part.value for part in parts(lab) if isinstance(part, w.HTML))
    return html.unescape(re.sub("<[^>]*>", "", markup))


def assert_code_rebuilds(lab, *models):
    scope = {}
    exec(lab.code(), scope)
    assert scope["rebuild"](*models).to_proto() == lab.model.to_proto()


def fields(lab, kind):
    return [part for part in parts(lab) if type(part) is kind]


def tell(lab, type_, **content):
    """Send a message as the page does. Gives the replies."""
    replies = []
    lab._graph.send = replies.append
    lab._graph._deliver(None, {"type": type_, **content}, [])
    return replies


def boxes(lab):
    """The texts on each box, by its id."""
    return {box.id: [label.text for label in box.labels] for box in lab._graph.picture.boxes if box.kind != "flag"}
