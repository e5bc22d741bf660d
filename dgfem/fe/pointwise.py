"""What a pointwise law sees: its data, the geometry of a quadrature point, and the functions there.

A law is a plain function, which is run once on symbols. So it may branch on its data's being zero, and on anything
that is not a number, but not on other values.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from dgfem.fe.space import ON_AXIS, Space
from dgfem.fe.symbols import Program, Tape, exceeds, larger
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mapping import adjugate, determinant
from hybridsolve.facade.backend import Backend, download


class PerCell(NamedTuple):
    """Data with a row of `values` for each cell, or for each material if `index` gives the cells' materials."""

    values: Array
    index: Array = None


class PerSide(NamedTuple):
    """Data with a row of `values` for each side of the mesh."""

    values: Array


class PerPoint(NamedTuple):
    """Data with (item, point, ...) `values`, and on the batch's second side those `beyond`."""

    values: Array
    beyond: Array = None


class Nodal(NamedTuple):
    """A known function, which a law sees as a `Jet`. `values` are a vector of unknowns, or (cell, node, component)."""

    space: Space
    values: Array

    @classmethod
    def of(cls, backend: Backend, space: Space, vector: Array) -> "Nodal":
        """Return that of a vector of unknowns, on a device. The kernels know no dependent nodes."""
        if space.conforming:
            space, vector = replace(space, continuous=False), space.as_discontinuous(download(vector))
        return cls(space, backend.upload(vector))


@dataclass(frozen=True)
class Jet:
    """A function at a point: its (component,) value and its (component, axis) gradient."""

    value: Array
    gradient: Array
    at: "Point"
    beyond: "Jet | None" = None
    """The same from the second side of a facet, if there is one."""

    def __iter__(self) -> Iterator["Jet"]:
        """Yield it from each side."""
        return iter((self, self.beyond) if self.beyond else (self,))

    @property
    def jump(self) -> Array:
        return self.value - self.beyond.value if self.beyond else self.value


class Outline(NamedTuple):
    """As much of a numeric datum as tracing needs, so that one program serves all data with this outline."""

    kind: type | None
    """None if the datum is the same everywhere."""
    shape: tuple[int, ...]
    nonzero: bytes | None = None


class Point:
    """A quadrature point, from one side. A term's data are further attributes, as arrays of symbols or as jets."""

    def __init__(self, tape: Tape, outlines: Mapping[str, Hashable], side: int, beyond: "Point | None") -> None:
        self._tape, self._outlines, self._side, self.beyond = tape, outlines, side, beyond

    def __iter__(self) -> Iterator["Point"]:
        """Yield it from each side."""
        return iter((self, self.beyond) if self.beyond else (self,))

    def __getattr__(self, name: str) -> Any:
        if name not in self._outlines:
            raise AttributeError(f"the law reads '{name}', which is not among its term's data")
        if not isinstance(outline := self._outlines[name], Outline):
            return outline
        symbols = self._symbols(name)
        if outline.kind is Nodal:
            return Jet(symbols[:, 0], symbols[:, 1:] @ self.inverse_jacobian, self, getattr(self.beyond, name, None))
        return symbols[()]

    @cached_property
    def position(self) -> Array:
        return self._symbols("geometry")[:, 0]

    @cached_property
    def arm(self) -> Array:
        """From the first side to the point midway between both, where a tie bridges a gap."""
        assert self.beyond
        return (self.beyond.position - self.position) * 0.5

    @cached_property
    def determinant(self) -> Any:
        return determinant(self._jacobian)

    @cached_property
    def stretch(self) -> Any:
        """The cell's or the facet's measure over that of its reference."""
        return (self._area @ self._area) ** 0.5 if len(self.reference) > 1 else self.determinant

    @cached_property
    def normal(self) -> Array:
        """Of unit length, and out of this side's cell."""
        return self._area / self.stretch

    @cached_property
    def mesh_weight(self) -> Any:
        return self.reference[0] * self.stretch

    @cached_property
    def weight(self) -> Any:
        """The quadrature weight. In a body of revolution it includes the way around the axis."""
        if not self.revolved:
            return self.mesh_weight
        radius = self.position[0] + (self.arm[0] if self.is_real else 0.0)
        return self.mesh_weight * (2 * np.pi * larger(radius, ON_AXIS**2 * self.axis_width))

    @cached_property
    def inverse_radius(self) -> Any:
        """0 on the axis, and in a body that is not revolved."""
        radius = self.position[0]
        return exceeds(radius, self.axis_width) / larger(radius, self.axis_width) if self.revolved else 0.0

    def basis(self, components: int, is_test: bool) -> Jet:
        """Return a test function times the weight, or a trial function. Test functions vanish on the second side."""
        jets = np.zeros((components, 1 + len(self.position)), object)
        for index in () if is_test and self._side else np.ndindex(jets.shape):
            jets[index] = self._tape.factor((index, None) if is_test else (None, (self._side, *index)))
        scale = self.weight if is_test and not self._side else 1.0
        beyond = self.beyond.basis(components, is_test) if self.beyond else None
        return Jet(jets[:, 0] * scale, jets[:, 1:] @ (self.inverse_jacobian * scale), self, beyond)

    @cached_property
    def _jacobian(self) -> Array:
        return self._symbols("geometry")[:, 1:]

    @cached_property
    def inverse_jacobian(self) -> Array:
        return adjugate(self._jacobian) / self.determinant

    @cached_property
    def _area(self) -> Array:
        return self.reference[1:] if self.is_real else self.reference[1:] @ adjugate(self._jacobian)

    def _symbols(self, name: str) -> Array:
        outline = self._outlines[name]
        assert isinstance(outline, Outline)
        symbols = np.zeros(outline.shape, object)
        for column in range(symbols.size):
            if outline.nonzero is None or outline.nonzero[column]:
                key = (name, self._side, column) if outline.kind else (name, column)
                symbols.flat[column] = self._tape.input(key, uniform=not outline.kind)
        return symbols


Law = Callable[[Jet, Jet, Point], Any]
"""The integrand of a weak form, from the trial function u, the test function w and the point. It is affine in u."""

Outlines = tuple[tuple[str, Hashable], ...]


def outline_of(datum: Any) -> Hashable:
    if isinstance(datum, Nodal):
        return Outline(Nodal, (datum.space.components, 1 + datum.space.mesh.dimension))
    if isinstance(datum, PerCell) and datum.index is not None:
        return Outline(PerCell, datum.values.shape[1:], datum.values.any(axis=0).tobytes())
    if isinstance(datum, PerCell | PerSide | PerPoint):
        return Outline(type(datum), datum.values.shape[1 + isinstance(datum, PerPoint) :])
    if isinstance(datum, float | np.ndarray):
        return Outline(None, np.shape(datum), np.not_equal(datum, 0).tobytes())
    return datum


@cache
def trace_function(function: Callable[[Point], Any], outlines: Outlines, sides: int) -> tuple[Program, tuple[int, ...]]:
    """Return the program of a function of the point, and the shape of its values."""
    tape = Tape()
    values = np.array(function(_point(tape, outlines, sides)), object)
    return tape.program([tape.plain(value) for value in values.flat]), values.shape


@cache
def trace_rows(function: Callable[[Array], Any], width: int) -> tuple[Program, tuple[int, ...]]:
    """Do the same for a function of a row of numbers. The program's inputs are the columns."""
    tape = Tape()
    values = np.array(function(np.array([tape.input(column) for column in range(width)])), object)
    return tape.program([tape.plain(value) for value in values.flat]), values.shape


@cache
def trace_vector(law: Law, outlines: Outlines, sides: int, components: int) -> tuple[Program, Array]:
    """Return the program of a law for the datum `u`, or else for u = 0, and the (component, jet) rows of its result."""
    tape = Tape()
    at = _point(tape, outlines, sides)
    parts = tape.parts(law(at.u if "u" in dict(outlines) else _zero(at, components), at.basis(components, True), at))
    shape = components, 1 + len(at.position)
    program = tape.program([parts.get((index, None), 0) for index in np.ndindex(shape)])
    return program, np.array(program.outputs, np.int32).reshape(shape)


@cache
def trace_matrix(law: Law, outlines: Outlines, sides: int, tests: int, trials: int) -> tuple[Program, list[Array]]:
    """Return the program of a law's bilinear part, and each side's `couplings`, as `add_to_matrix` takes them."""
    tape = Tape()
    at = _point(tape, outlines, sides)
    parts, jets = tape.parts(law(at.basis(trials, False), at.basis(tests, True), at)), 1 + len(at.position)
    shape = sides, jets, jets, tests, trials
    program = tape.program([parts.get(((a, k), (side, b, m)), 0) for side, k, m, a, b in np.ndindex(shape)])
    rows = np.array(program.outputs).reshape(*shape[:3], -1)
    return program, [np.column_stack([np.argwhere(own.any(axis=2)), own[own.any(axis=2)]]) for own in rows]


def _point(tape: Tape, outlines: Outlines, sides: int) -> Point:
    return Point(tape, dict(outlines), 0, Point(tape, dict(outlines), 1, None) if sides == 2 else None)


def _zero(at: Point, components: int) -> Jet:
    zeros = np.zeros((components, len(at.position)), object)
    return Jet(zeros[:, 0], zeros, at, _zero(at.beyond, components) if at.beyond else None)
