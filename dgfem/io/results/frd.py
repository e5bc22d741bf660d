"""CalculiX's .frd file in its long text format: the mesh, and then a block for each variable of each step or mode."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dgfem.io.decks.analyses import DeckAnalyses
from dgfem.io.decks.requests import IN_FILES, Request
from dgfem.io.results.fixed_width import integers, reals, text
from dgfem.io.results.step_values import StepValues
from dgfem.mesh.cell_types import Array
from dgfem.version import __version__

TYPES = {("hexahedron", 8): 1, ("wedge", 6): 2, ("tetra", 4): 3, ("hexahedron", 20): 4, ("wedge", 15): 5}
TYPES |= {("tetra", 10): 6, ("triangle", 3): 7, ("triangle", 6): 8, ("quad", 4): 9, ("quad", 8): 10}
ORDERS = {20: [*range(12), *range(16, 20), *range(12, 16)], 15: [*range(9), *range(12, 15), *range(9, 12)]}
"""The nodes between the two ends come before those of the second end."""
NAMES = {
    "U": ("DISP", "D"),
    "NT": ("NDTEMP", "T"),
    "S": ("STRESS", "S"),
    "E": ("TOSTRAIN", "E"),
    "ME": ("MESTRAIN", "ME"),
    "RF": ("FORC", "F"),
    "ENER": ("ENER", "ENER"),
    "HFL": ("FLUX", "F"),
    "RFL": ("RFL", "RFL"),
}
"""Of the block, and of its components."""
ENTRIES = {"XX": (1, 1), "YY": (2, 2), "ZZ": (3, 3), "XY": (1, 2), "YZ": (2, 3), "ZX": (3, 1)}
STATIC, MODAL, BUCKLING = 0, 2, 4
END = b" 9999\n"


@dataclass
class Frd:
    """It counts the blocks, and the `states`, which are the steps and modes that have any."""

    analyses: DeckAnalyses
    blocks: int = 0
    states: int = 0

    def __post_init__(self) -> None:
        rows = np.flatnonzero(self.analyses.deck.is_in_solid)
        self._rows = rows[np.argsort(self.analyses.deck.node_numbers[rows], kind="stable")]

    def mesh(self) -> Iterator[bytes]:
        deck, sections = self.analyses.deck, self.analyses.sections
        names = list(dict.fromkeys(section.material.options["NAME"].upper() for section in sections))
        title = next((line.text for card in deck.cards if card.keyword == "HEADING" for line in card.lines()), "")
        facts = {"USER": "", "DATE": time.strftime("%d.%B.%Y").lower(), "TIME": time.strftime("%H:%M:%S"), "HOST": ""}
        facts |= {"PGM": "dgfem", "VERSION": f"Version {__version__}", "DIR": "", "DBN": ""}
        lines = [title.strip(), *(f"{key:<18}{value}" for key, value in facts.items())]
        lines += [f"MAT{number:5d}{name}" for number, name in enumerate(names, 1)]
        yield ("    1C\n" + "".join(f"    1U{line[:66]:<66}\n" for line in lines)).encode("ascii", "replace")
        yield f"    2C{len(self._rows):30d}{1:38d}\n".encode()
        yield self._table(self._rows, deck.listing.points[self._rows])
        materials = np.zeros(len(deck.is_solid), np.int64)
        for section in sections:
            materials[section.elements] = 1 + names.index(section.material.options["NAME"].upper())
        solids = np.flatnonzero(deck.is_solid)
        solids = solids[np.unique(deck.element_numbers[solids], return_index=True)[1]]
        yield f"    3C{len(solids):30d}{1:38d}\n".encode()
        blocks = np.searchsorted(deck.sets.starts, solids, side="right")
        for run in np.split(solids, 1 + np.flatnonzero(np.diff(blocks))):
            ((index, _, rows),) = deck.by_block(run)
            kind = TYPES[deck.listing.blocks[index].shape, rows.shape[1]]
            nodes = deck.node_numbers[rows[:, ORDERS.get(rows.shape[1], slice(None))]]
            head = b" -1", integers(deck.element_numbers[run], 10), b"%5d    0" % kind, integers(materials[run], 5)
            tens = (integers(nodes[:, start : start + 10], 10) for start in range(0, nodes.shape[1], 10))
            yield text(*head, *(part for own in tens for part in (b"\n -2", own)))
        yield b" -3\n"

    def state(
        self, values: StepValues, requests: dict[str, list[Request]], step: int, value: float, kind: int, mode: int = 0
    ) -> Iterator[bytes]:
        """`value` is the time, the frequency or the buckling factor."""
        asked = {variable: own for own in requests["NODEFILE"] + requests["ELFILE"] for variable in own.variables}
        variables = [variable for variable in IN_FILES if variable in asked and variable in values.variables]
        self.states += bool(variables)
        for variable in variables:
            self.blocks += 1
            members = asked[variable].members
            rows = self._rows if members is None else self._rows[np.isin(self._rows, members)]
            own = values.at_nodes(variable, rows, asked[variable].is_global)
            lines = [f"    1PSTEP{self.blocks:26d}{1:12d}{step:12d}"]
            if kind == MODAL:
                lines += [f"    1PGM{1:28.6E}", f"    1PGK{(2 * np.pi * value) ** 2:28.6E}", f"    1PHID{-1:27d}"]
                lines += [f"    1PSUBC{0:26d}", f"    1PMODE{mode:26d}"]
            lines = [f"{line:<70}" for line in lines]
            count = f"{len(rows):12d}{kind:22d}{self.states:5d}" + ("MODAL      1" if kind == MODAL else f"{1:12d}")
            lines += [f"  100CL{100 + self.states:5d}{_value_text(value)}{count}", *_components(variable, own.shape[1])]
            yield ("\n".join(lines) + "\n").encode() + self._table(rows, own)

    def _table(self, rows: Array, values: Array) -> bytes:
        return text(b" -1", integers(self.analyses.deck.node_numbers[rows], 10), reals(values, 5)) + b" -3\n"


def _value_text(value: float) -> str:
    """Return 12 characters, of which the first is a blank."""
    return f"{value:#.10g}".rjust(12) if 1 <= value < 1e9 else f"{value:12.5E}"


def _components(variable: str, count: int) -> list[str]:
    block, prefix = NAMES[variable]
    if count == 1:
        rows = [f"{prefix:<8}    1    1    0    0"]
    elif count == 3:
        rows = [
            *(f"{prefix + str(k):<8}    1    2{k:5d}    0" for k in (1, 2, 3)),
            "ALL         1    2    0    0    1ALL",
        ]
    else:
        rows = [f"{prefix + name:<8}    1    4{i:5d}{j:5d}" for name, (i, j) in ENTRIES.items()]
    return [f" -4  {block:<8}{len(rows):5d}    1", *(f" -5  {row}" for row in rows)]
