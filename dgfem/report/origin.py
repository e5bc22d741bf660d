"""The sections that say how far a result can be relied on: its warnings, its version and its inputs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from dgfem.errors import InputError
from dgfem.report.markup import NOT_RECORDED, Content, alert, facts, note, section, table, tag
from dgfem.report.provenance import input_states
from dgfem.version import __version__


class Origin:
    """`record` is the content of `results.json` or of `study.json`."""

    def __init__(self, folder: Path, record: Mapping[str, Any]) -> None:
        self.title, self._record = folder.resolve().name.removesuffix(".out"), record
        self.states = input_states(folder, record.get("inputs", {}))

    @property
    def doubts(self) -> list[str]:
        if "version" not in self._record:
            return ["the run did not record its version or the checksums of its inputs; run it again to have them"]
        endings = {
            "changed": "has changed since the run, so the results are not of today's file",
            "missing": "is missing",
        }
        return [f"the input {name} {endings[state]}" for name, state in self.states.items() if state in endings]

    def section(self, *more: Content) -> Element:
        record = self._record
        changes = tag("code", "\n".join(f"--set {own}" for own in record.get("overrides", [])), kind="lines")
        rows = [
            (
                tag("span", name, tag("br"), tag("code", record["inputs"][name])),
                own if own == "unchanged" else alert(own),
            )
            for name, own in self.states.items()
        ]
        is_recorded = "version" in record
        return section(
            "Version and inputs",
            facts(
                [
                    ("solved by", f"dgfem {record['version']}" if is_recorded else NOT_RECORDED),
                    ("report written", f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, by dgfem {__version__}"),
                    ("changes to the case", changes if changes.text else "none" if is_recorded else NOT_RECORDED),
                    *([] if rows else [("input files", "none" if is_recorded else NOT_RECORDED)]),
                ]
            ),
            table("Input files", ["File, and its SHA-256 at the run", "Now"], rows),
            note("Paths start at the result folder. “Now” is when the report was written.") if rows else None,
            *more,
        )


@contextmanager
def reading(index: Path) -> Iterator[None]:
    """A report reads nearly every key, so it is the first to meet one that is damaged."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, StopIteration):
        raise InputError(f"{index} is unreadable, or does not fit the files beside it; run the case again") from None


def alerts(sentences: list[str], numbered: bool = False) -> Element | None:
    items = [tag("li", sentence) for sentence in dict.fromkeys(sentences)]
    return tag("ol" if numbered else "ul", *items, kind="alerts") if items else None


def warnings_section(warnings: list[str]) -> Element:
    return section("Warnings", alerts(warnings, numbered=True))
