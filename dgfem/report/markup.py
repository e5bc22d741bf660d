"""The parts of a page, as a tree of elements. The serialiser escapes all text, so no name can become markup."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias
from xml.etree.ElementTree import Element, tostring

STYLE = Path(__file__).with_name("report.css")
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
NOT_RECORDED = "not recorded"

Content: TypeAlias = Element | str | None
Facts: TypeAlias = list[tuple[str, Content]]


def tag(name: str, *content: Content, kind: str = "", **attributes: str) -> Element:
    """`kind` is its class in the style sheet."""
    element = Element(name, attributes | ({"class": kind} if kind else {}))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + _visible(part)
        elif part:
            element.text = (element.text or "") + _visible(part)
    return element


def _visible(text: str) -> str:
    """Write out control characters, among them those that would reorder the numbers beside a name."""
    return "".join(own if own.isprintable() or own == "\n" else own.encode("unicode_escape").decode() for own in text)


def alert(text: str) -> Element:
    return tag("strong", text, kind="alert")


def note(text: str) -> Element:
    return tag("p", text, kind="note")


def section(title: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), *content)


def facts(rows: Facts, caption: str = "") -> Element | None:
    lines = [tag("tr", tag("th", label[0].upper() + label[1:], scope="row"), tag("td", own)) for label, own in rows]
    return tag("table", tag("caption", caption) if caption else None, *lines, kind="facts") if rows else None


def table(
    caption: str, head: Sequence[Content], rows: Iterable[Sequence[Content]], words: Iterable[int] = (0,)
) -> Content:
    """The columns that `words` lists hold text, and the others numbers. Without rows there is no table."""
    kinds = dict.fromkeys(words, "")

    def line(name: str, cells: Sequence[Content]) -> Element:
        return tag("tr", *(tag(name, cell, kind=kinds.get(column, "number")) for column, cell in enumerate(cells)))

    if not (lines := [line("td", row) for row in rows]):
        return None
    whole = tag("table", tag("caption", caption), tag("thead", line("th", head)), tag("tbody", *lines))
    return tag("div", whole, kind="table long" if len(lines) > 16 else "table")


def image(png: bytes, description: str) -> Element:
    return tag("img", src=f"data:image/png;base64,{base64.b64encode(png).decode()}", alt=_visible(description))


def page(title: str, subtitle: str, sections: list[Element]) -> bytes:
    links = []
    for number, own in enumerate(sections, 1):
        own.set("id", f"section-{number}")
        links.append(tag("li", tag("a", own[0].text, href=f"#section-{number}")))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", name="viewport", content="width=device-width"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": POLICY}),
        tag("title", title),
        tag("style", STYLE.read_text("utf-8")),
    )
    header = tag("header", tag("h1", title), tag("p", subtitle), tag("nav", tag("ol", *links)))
    whole = tag("html", head, tag("body", header, *sections), lang="en")
    return f"<!doctype html>\n{tostring(whole, 'unicode', method='html')}\n".encode()
