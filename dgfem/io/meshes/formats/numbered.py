"""Formats that list each element on a line, with the number of its one group."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dgfem.io.meshes.listing import ElementGroup, Elements, Listing, in_vtk_order, joined, split_by
from dgfem.mesh.cell_types import Array


def text_of(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def filled_lines(text: str, comment: str = "#") -> list[str]:
    """Return the lines that are not blank, without their comments."""
    return [kept for line in text.split("\n") if (kept := line.partition(comment)[0].strip())]


def tables_by_width(lines: Sequence[str]) -> Iterator[tuple[Array, Array]]:
    """Yield the places of the lines that have equally many numbers, and those numbers."""
    for places in split_by(np.array([len(line.split()) for line in lines], np.int64)).values():
        yield places, np.loadtxt([lines[place] for place in places], ndmin=2, comments=None)


def whole(values: Array) -> Array:
    if not (values == values.clip(-(2**53), 2**53).round()).all():
        raise ValueError
    return values.astype(np.int64)


def ordered_elements(shape: str, nodes: Array, labels: Array, orders: dict[str, str]) -> Elements:
    """Refuse a count of nodes that the shape does not have, before the nodes are put in VTK's order."""
    return replace(Elements(shape, nodes, labels), nodes=in_vtk_order(shape, nodes, orders))


def add_numbered(listing: Listing, blocks: list[Elements], numbers: list[Array], names: Mapping[int, str]) -> None:
    """Add the blocks, and a group for each of their elements' numbers. Numbers that share a name make one group."""
    start, named = listing.element_count, defaultdict[str, dict[int, Array]](dict)
    for number, places in split_by(joined(numbers)).items():
        named[names.get(number) or str(number)][number] = start + places
    listing.blocks += blocks
    for name, parts in named.items():
        listing.groups.append(ElementGroup(name, joined([*parts.values()]), min(parts) if len(parts) == 1 else None))
