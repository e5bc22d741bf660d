"""A report's pictures. Their places are made first, so that one child process can draw them all."""

import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element

from dgfem.errors import InputError
from dgfem.pictures.launch import draw_each
from dgfem.pictures.request import MESH, Options, Request, Subject
from dgfem.report.markup import image, tag

WIDE, HALF = (1350, 900), (900, 660)
LETTERING = 1.2
"""Paper shows a picture smaller than a screen does. A long legend has no room to grow, so this is for fields."""
MOST_PICTURES = 60


class Album:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lacks: list[str] = []
        """Why pictures are missing."""
        self.has_mesh = True
        self._wanted: list[tuple[Element, Subject, Options]] = []

    def model(self, subject: Subject, caption: str) -> Element | None:
        return self._ordered(subject, Options(MESH, size=WIDE), caption) if self.has_mesh else None

    def field(self, subject: Subject, name: str, caption: str, size: tuple[int, int] = WIDE) -> Element | None:
        stored = subject.case.output.fields
        names = {name, "modes"} if name.startswith("mode_") else {name}
        if not subject.vtu or (isinstance(stored, list) and not names.intersection(stored)):
            self.lacks.append("fields that the run did not store are not drawn; add them to output.fields")
            return None
        return self._ordered(
            subject, Options(name, size=size, lettering=LETTERING, rings_peak=name == "von_mises"), caption
        )

    def plot(self, name: str, caption: str) -> Element:
        """Return a picture that the folder has already."""
        figure = tag("figure", tag("figcaption", caption), kind="plot")
        try:
            _fill(figure, (self.folder / name).read_bytes())
        except OSError as error:
            self.lacks.append(f"the plot {name} cannot be read: {error.strerror}")
            _fill(figure, None)
        return figure

    def draw(self) -> None:
        """Fill the places that were ordered."""
        try:
            with tempfile.TemporaryDirectory() as scratch:
                paths = [Path(scratch, f"{number}.png") for number in range(len(self._wanted))]
                requests = [Request(*own[1:], path) for own, path in zip(self._wanted, paths, strict=True)]
                for (figure, *_), path, failure in zip(self._wanted, paths, draw_each(requests), strict=True):
                    self.lacks += [f"pictures are missing: {failure}"] if failure else []
                    _fill(figure, None if failure else path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot draw into a temporary folder: {error.strerror}; set TMPDIR") from None

    def _ordered(self, subject: Subject, options: Options, caption: str) -> Element | None:
        if len(self._wanted) == MOST_PICTURES:
            self.lacks.append(f"only the first {MOST_PICTURES} pictures are drawn; see the others with 'dgfem view'")
            return None
        self._wanted.append((figure := tag("figure", tag("figcaption", caption)), subject, options))
        return figure


def side_by_side(figures: list[Element | None]) -> list[Element]:
    shown = [figure for figure in figures if figure is not None]
    return [tag("div", *shown[start : start + 2], kind="pair") for start in range(0, len(shown), 2)]


def _fill(figure: Element, png: bytes | None) -> None:
    title = (figure[0].text or "").partition(". ")[0]
    if png:
        figure.insert(0, image(png, title))
    else:
        figure[0].text = f"Picture missing, as the summary explains: {title}"
        figure.set("class", "lacking")
