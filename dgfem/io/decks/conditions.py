"""What is in force in a step, as a case's supports, loads and heat conditions.

What has one value on a set becomes an entry on a group, which holds on any refinement of the mesh. The rest becomes a
table of nodes.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dgfem.io.case.tables import Table
from dgfem.io.decks.connections import point_masses
from dgfem.io.decks.deck import Entry
from dgfem.io.decks.deck_mesh import DeckMesh
from dgfem.io.decks.face_shapes import FaceShapes
from dgfem.io.decks.groups import Groups
from dgfem.io.decks.ledger import Given
from dgfem.io.decks.loading import DIRECTIONS, BodyLoad, Loading
from dgfem.io.decks.steps import Step, initial_temperatures
from dgfem.io.meshes.formats.abaqus_sets import LABEL
from dgfem.io.meshes.formats.deck import Line
from dgfem.io.meshes.listing import split_by
from dgfem.mesh.cell_types import Array
from dgfem.mesh.listed import FREEDOMS, TURN
from dgfem.model.expression import AXES

MOST_VALUES_ON_NODES, MOST_VALUES_ON_FACES = 12, 200
"""More values than these become a table."""


class Item(NamedTuple):
    """An entry of a case, and the line that it comes from."""

    keys: dict[str, Any]
    line: Line


class Conditions:
    def __init__(self, mesh: DeckMesh, loading: Loading, groups: Groups, thickness: float) -> None:
        self._deck, self._listed, self._loading, self._groups = mesh.deck, mesh.listed, loading, groups
        self._thickness, self.initial = thickness, initial_temperatures(mesh.deck)

    def supports(self, step: Step, at_rest: bool = False) -> Iterator[Item]:
        """What holds a direction that nothing has, such as the rotation of a solid's node, is left out."""
        held, deck = step.given["held"], self._deck
        held = held._replace(values=0.0 * np.abs(held.values)) if at_rest else held
        rows, directions = np.divmod(held.keys, DIRECTIONS)
        turns, is_framed = (
            (directions > TURN) | np.isin(rows, self._listed.rotation_rows),
            np.isin(rows, [*self._listed.frames]),
        )
        is_inner = deck.is_in_solid[rows] & ~turns
        is_plain = is_inner & ~is_framed & (directions <= deck.dimension)
        is_moot = (directions - 1) % TURN == 2 if deck.dimension == 2 else np.zeros(len(rows), bool)
        is_moot = is_inner & is_moot & ~is_framed & (held.values[:, 0] == 0)
        is_used = (is_inner & ~is_moot) | (~is_inner & np.isin(2 * rows + turns, self._connected))
        for name, places in self._by_name(held.where(is_used)):
            own, plain = held.where(is_used).where(places), is_plain[is_used][places]
            entry, pairs = self._entry(own), np.c_[own.keys % DIRECTIONS, own.values][plain]
            pairs, which = np.unique(pairs, axis=0, return_inverse=True)
            by_nodes: dict[bytes, dict[str, float]] = {}
            for index, (direction, value) in enumerate(pairs.tolist() if len(pairs) <= MOST_VALUES_ON_NODES else ()):
                nodes = np.unique(own.keys[plain][which.ravel() == index] // DIRECTIONS)
                by_nodes.setdefault(nodes.tobytes(), {})[AXES[int(direction) - 1]] = value
            for members, displacement in by_nodes.items():
                group = self._groups.name("nodes", np.frombuffer(members, np.int64), name)
                yield Item({"boundary": group, "name": name, "displacement": displacement}, entry.line)
            if (rest := own.where(~plain) if by_nodes else own).keys.size:
                rest = rest.where(np.unique(rest.keys, return_index=True)[1])
                yield Item({"name": name, "nodal_displacement": self._along(rest.keys, rest.values)}, entry.line)

    def loads(self, step: Step) -> Iterator[Item]:
        pressures, forces = step.given["pressures"].summed(), [step.given["forces"]]
        if len(np.unique(pressures.values)) > MOST_VALUES_ON_FACES:
            forces.append(self._pressure_forces(pressures))
        else:
            yield from self._on("faces", pressures, "pressure")
        bodies = step.given["body_loads"]
        for (value,), origin in zip(bodies.values.tolist(), bodies.origins.tolist(), strict=True):
            yield from self._body_load(self._loading.bodies[origin], value, self._loading.origins[origin])
            forces.append(self._on_masses(self._loading.bodies[origin], value, origin))
        if (summed := Given(*map(np.concatenate, zip(*forces, strict=True))).summed()).keys.size:
            yield Item({"nodal_force": self._along(summed.keys, summed.values)}, self._entry(summed).line)
        yield from self._temperature_change(step)

    def conducted(self, step: Step) -> Step | None:
        """Return the heat transfer that gives a step its temperatures, unless its own cards give them all."""
        given, is_in_solid = step.given["temperatures"], self._deck.is_in_solid
        if not (step.conducted and given.keys.size):
            return step.conducted
        if np.isin(np.flatnonzero(is_in_solid), given.keys).all():
            return None
        message = "temperatures at some nodes, over those of an earlier *HEAT TRANSFER, are not supported"
        raise self._entry(given).line.error(f"{message}; add OP=NEW, or give them in that step")

    @property
    def reference(self) -> float:
        return float(self.initial[self._deck.is_in_solid][0])

    def heat(self, step: Step) -> Iterator[Item]:
        fixed = step.given["fixed"].where(self._deck.is_in_solid[step.given["fixed"].keys])
        for name, places in self._by_name(fixed):
            own = fixed.where(places)
            if len(np.unique(own.values)) > MOST_VALUES_ON_NODES:
                own = own.where(np.unique(own.keys, return_index=True)[1])
                yield Item({"name": name, "nodal_temperature": self._at(own.keys, own.values)}, self._entry(own).line)
            else:
                yield from (Item({**keys, "name": name}, line) for keys, line in self._on("nodes", own, "temperature"))
        films = step.given["films"].where(step.given["films"].values[:, 1] != 0)
        yield from self._on("faces", self._open(films, fixed.keys), "ambient", "convection")
        yield from self._on("faces", self._open(step.given["fluxes"].summed(), fixed.keys), "flux")
        yield from self._on("elements", step.given["sources"].summed(), "source")
        if (heat := step.given["heat"].summed()).keys.size:
            yield Item({"name": "CFLUX", "nodal_heat": self._at(heat.keys, heat.values)}, self._entry(heat).line)

    def _on(self, kind: str, given: Given, *names: str) -> Iterator[Item]:
        """Yield an entry for each row of values, on the group of its keys."""
        values, which = np.unique(given.values, axis=0, return_inverse=True)
        for index, places in split_by(which.ravel()).items():
            entry = self._entry(own := given.where(places))
            group = self._groups.name(kind, np.unique(own.keys), entry.fields[0])
            keys = dict(zip(names, values[index].tolist(), strict=True))
            yield Item({"region" if kind == "elements" else "boundary": group, **keys}, entry.line)

    def _open(self, given: Given, fixed: Array) -> Given:
        """No heat passes a face whose temperature is fixed, or that lies on the axis."""
        points, is_open = self._listed.points, np.ones(len(given.keys), bool)
        for shapes in FaceShapes.each_of(self._deck, given.keys):
            is_open[shapes.places] = ~np.isin(shapes.rows, fixed).all(axis=1)
            if self._deck.idealization == "axisymmetric":
                is_open[shapes.places] &= points[shapes.rows, 0].max(axis=1) > 1e-10 * points[:, 0].max()
        return given.where(is_open)

    def _body_load(self, body: BodyLoad, value: float, entry: Entry) -> Iterator[Item]:
        deck, dimension = self._deck, self._deck.dimension
        if not value or not (elements := np.sort(body.elements[deck.is_solid[body.elements]])).size:
            return
        is_everywhere = len(elements) == np.count_nonzero(deck.is_solid)
        keys: dict[str, Any] = (
            {} if is_everywhere else {"region": self._groups.name("elements", elements, entry.fields[0])}
        )
        if body.label == "CENTRIF":
            if value < 0:
                raise entry.line.error("CENTRIF takes the square of the speed, which is not negative; correct it")
            through = body.through - (body.through @ body.direction) * body.direction
            keys["spin"] = {"speed": value**0.5, "axis": body.direction.tolist(), "through": through.tolist()}
        elif np.abs(body.direction[dimension:]).max(initial=0) > 1e-6:
            raise entry.line.error(f"{body.label} leaves the plane of the elements; remove its z component")
        else:
            keys["gravity" if body.label == "GRAV" else "body_force"] = (value * body.direction[:dimension]).tolist()
        yield Item(keys, entry.line)

    def _on_masses(self, body: BodyLoad, value: float, origin: int) -> Given:
        elements, rows, masses = point_masses(self._deck)
        own = np.isin(elements, body.elements) & (body.label in ("GRAV", "CENTRIF"))
        arms = self._listed.points[rows[own]] - body.through
        outward = arms - np.outer(arms @ body.direction, body.direction)
        forces = value * masses[own, None] * (outward if body.label == "CENTRIF" else body.direction)
        return self._local(rows[own], forces, origin)

    def _pressure_forces(self, pressures: Given) -> Given:
        forces = np.zeros(self._listed.points.shape)
        for shapes in FaceShapes.each_of(self._deck, pressures.keys):
            values, places, areas = shapes.quadrature(self._listed.points)
            areas *= 2 * np.pi * places[..., :1] if self._deck.idealization == "axisymmetric" else self._thickness
            np.add.at(forces, shapes.rows, -pressures.values[shapes.places, None] * (values.T @ areas))
        rows = np.flatnonzero(forces.any(axis=1))
        return self._local(rows, forces[rows], pressures.origins[0])

    def _local(self, rows: Array, forces: Array, origin: int) -> Given:
        """Return (row, 3) forces along the nodes' own axes."""
        keys, values = DIRECTIONS * rows[:, None] + [1, 2, 3], self._listed.axes(rows) @ forces[..., None]
        return Given(keys.ravel(), values.reshape(-1, 1), np.full(keys.size, origin))

    def _temperature_change(self, step: Step) -> Iterator[Item]:
        given, rows = step.given["temperatures"], np.flatnonzero(self._deck.is_in_solid)
        temperatures = np.full(len(self.initial), self.reference) if self.conducted(step) else self.initial.copy()
        temperatures[given.keys] = given.values[:, 0]
        changes, line = (
            (temperatures - self.initial)[rows],
            self._entry(given).line if given.keys.size else step.card.line,
        )
        if np.ptp(changes):
            yield Item({"nodal_temperature_change": self._at(rows[changes != 0], changes[changes != 0])}, line)
        elif changes[0]:
            yield Item({"temperature_change": float(changes[0])}, line)

    def _by_name(self, given: Given) -> Iterator[tuple[str, Array]]:
        """Yield the name of each set, and its places. All lines that name a single node go together."""
        origins, which = np.unique(given.origins, return_inverse=True)
        words = [self._loading.origins[origin].fields[0] for origin in origins]
        words = ["nodes" if LABEL.fullmatch(word.rpartition(".")[2]) else word for word in words]
        names = {word.upper(): word for word in reversed(words)}
        numbers = {key: number for number, key in enumerate(dict.fromkeys(map(str.upper, words)))}
        by_number = split_by(np.array([numbers[word.upper()] for word in words], np.int64)[which])
        return ((names[key], by_number[number]) for key, number in numbers.items())

    @cached_property
    def _connected(self) -> Array:
        """Twice the rows that connections have, plus 1 for their rotations."""
        if not (own := self._listed.connections):
            return np.empty(0, np.int64)
        rows, freedoms = np.divmod(np.union1d(own.equations.indices, own.springs.indices), FREEDOMS)
        return 2 * rows + (freedoms // TURN == 1)

    def _entry(self, given: Given) -> Entry:
        return self._loading.origins[given.origins[0]]

    def _along(self, keys: Array, values: Array) -> Table:
        rows = np.c_[self._listed.numbers[keys // DIRECTIONS], keys % DIRECTIONS, values]
        return Table(rows, "node, direction, value")

    def _at(self, rows: Array, values: Array) -> Table:
        return Table(np.c_[self._listed.numbers[rows], values], "node, value")
