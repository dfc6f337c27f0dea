"""HTML in which any text stays text. Only what these functions return counts as markup."""

from collections.abc import Iterable, Sequence
from html import escape

from onnxlab.draw.scene import LINE


class Html(str):
    """Text that is markup already."""


def join(*parts: str | Iterable[str]) -> Html:
    flat = (item for part in parts for item in ([part] if isinstance(part, str) else part))
    return Html("".join(item if isinstance(item, Html) else escape(item) for item in flat))


def tag(name: str, *content: str | Iterable[str], **attributes: str) -> Html:
    opening = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{opening}>" + ("" if name == "img" else f"{join(*content)}</{name}>"))


def page(*content: str | Iterable[str]) -> Html:
    """The classes keep Jupyter from typesetting a name with a dollar sign in it."""
    return tag("div", *content, class_="tex2jax_ignore mathjax_ignore", style="line-height:1.45;overflow-wrap:anywhere")


def line(*content: str | Iterable[str]) -> Html:
    return tag("div", *content, style="margin:4px 0")


def heading(text: str) -> Html:
    return tag("div", text, class_="onnxlab-heading")


def aside(text: str) -> Html:
    return tag("div", text, style="margin:2px 0;font-size:.92em;opacity:.72")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """A heading that starts with a space marks a column of numbers. Without any heading there is no header."""

    def cells(name: str, row: Sequence[str]) -> Html:
        styles = (
            f"padding:2px 10px 2px 0;vertical-align:top;border-bottom:1px solid {LINE}44;"
            + ("text-align:right;white-space:nowrap" if heading.startswith(" ") else "text-align:left")
            for heading in header
        )
        return tag(
            "tr",
            (tag(name, cell, style=style) for cell, style in zip(row, styles, strict=True)),
            style="background:none",
        )

    head = [cells("th", header)] if any(header) else []
    return tag(
        "table",
        head,
        (cells("td", row) for row in rows),
        style="border-collapse:collapse;margin:4px 0;table-layout:auto",
    )


def first(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def tail(name: str, length: int) -> str:
    """The end of a long name, which is the part that tells nodes apart."""
    return f"…{name[-length:]}" if len(name) > length else name
