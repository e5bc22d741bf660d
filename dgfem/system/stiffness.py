"""The stiffness and the mass of a body, on one device."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from dgfem.fe.terms import AnyTerm, Term
from dgfem.fe.transfer import Embedding, cell_matrix, cell_vector, coupled_matrix, tie_pattern
from dgfem.mesh.cell_types import Array
from dgfem.model.conditions import Condition
from dgfem.physics.weak_form import WeakForm
from dgfem.system.elimination import FreeDirections
from dgfem.system.floating import Floating
from dgfem.system.hierarchy import Hierarchy
from dgfem.system.masses import following, mass_update
from dgfem.system.matrix_free.operator import TermOperator
from dgfem.system.outline import outline_when_needed
from dgfem.system.pressures import Pressures
from dgfem.system.problem import Body
from hybridsolve.facade.backend import Backend, download
from hybridsolve.facade.matrices import BlockMatrix, LowRank, Updated


@dataclass(frozen=True, eq=False)
class Stiffness:
    """`matrix` is per unit thickness. With `pressures` it is `Condensed`, and `hierarchy` is that of its base."""

    problem: Body
    form: WeakForm
    embedding: Embedding | None
    """Of a continuous space."""
    free: FreeDirections
    matrix: BlockMatrix
    hierarchy: Hierarchy
    pressures: Pressures | None
    floating: Floating | None
    """With one, `matrix` is `Updated`."""

    @property
    def backend(self) -> Backend:
        return self.matrix.backend

    def constrained(self) -> "Stiffness":
        """Take the strongly held directions out of the matrix, in place. Bring in pressures and remote points."""
        matrix = self.matrix.constrain() if isinstance(self.matrix, TermOperator) else self.free.constrain(self.matrix)
        matrix = self.pressures.condensed(matrix, self.free) if self.pressures else matrix
        return replace(self, matrix=Updated(matrix, self.floating.update(self.free)) if self.floating else matrix)

    def following(self, mass: Condition) -> Any:
        return following(self.problem, self.form, self.vector, mass)

    def of_masses(self, tensors: Iterable[tuple[Condition, Array]]) -> LowRank | None:
        """Return the sum of w(at) . T u(at) over attached masses, each with its symmetric tensor T."""
        thickness = self.problem.model.thickness
        return mass_update(self.free, ((self.following(mass), own / thickness) for mass, own in tensors))

    def mass_matrix(self) -> BlockMatrix:
        mass, unit = (
            self.free_matrix(self.form.mass_terms(), with_point_masses=True),
            np.eye(self.problem.space.components),
        )
        attached = self.of_masses((own, own.value * unit) for own in self.problem.masses)
        return Updated(mass, attached) if attached else mass

    def unsupported_matrix(self) -> BlockMatrix:
        """Assemble the matrix anew without supports and pressures, so that it should resist no rigid motion."""
        terms = chain(self.form.cell_terms(), self.form.tie_terms())
        return _whole(self.form, _conforming(self.form, self.embedding, terms))

    def vector(self, terms: Iterable[AnyTerm], linked: bool = True) -> Array:
        return self.summed(cell_vector(self.backend, self.problem.space, terms), linked)

    def summed(self, vector: Array, linked: bool = True) -> Array:
        """Return a load on the discontinuous space as one on the problem's own. If `linked`, connections pass it on."""
        vector = self.embedding.summed_vector(vector) if self.embedding else vector
        return (
            self.backend.upload(links.spread.T @ download(vector))
            if linked and (links := self.problem.links)
            else vector
        )

    def free_matrix(self, terms: Iterable[AnyTerm], with_point_masses: bool = False) -> BlockMatrix:
        """Return the matrix of terms that couple no two cells, with zeros in the held directions."""
        space, embedding = self.problem.space, self.embedding
        matrix = embedding.assembled(terms) if embedding else cell_matrix(self.backend, space, terms)
        if links := self.problem.links:
            matrix = links.matrix(matrix, links.masses if with_point_masses else None)
        return self.free.constrain(matrix, columns=self.free)


@dataclass(frozen=True, eq=False)
class StiffnessAndMass(Stiffness):
    """Held directions keep a stiffness and get no mass. So their eigenvalues are infinite, not false low ones."""

    mass: BlockMatrix
    spun: LowRank | None
    """The part of `matrix` that a spin gives the attached masses."""

    @classmethod
    def assemble(
        cls, backend: Backend, problem: Body, preload: Sequence[Term] = (), spun: Sequence[tuple[Condition, Array]] = ()
    ) -> "StiffnessAndMass":
        """`spun` are attached masses, with what a spin adds to their stiffness."""
        stiffness = unconstrained_stiffness(backend, problem, preload).constrained()
        if softening := stiffness.of_masses(spun):
            stiffness = replace(stiffness, matrix=Updated(stiffness.matrix, softening))
        return cls(**vars(stiffness), mass=stiffness.mass_matrix(), spun=softening)


def unconstrained_stiffness(
    backend: Backend, problem: Body, preload: Sequence[Term] = (), matrix_free: bool = False
) -> Stiffness:
    """Return the first step towards a system: its matrix still has the strongly held nodes, and no pressures."""
    space = problem.space
    outline = outline_when_needed(problem)
    form = replace(problem.weak_form(backend), preload=preload)
    embedding = Embedding(backend, space) if space.continuous else None
    free = FreeDirections(backend, space, problem.links.held if problem.links else problem.eliminated)
    conforming = None if matrix_free else _conforming(form, embedding, form.conforming_terms())
    if conforming and (links := problem.links):
        conforming = links.matrix(conforming, links.springs)
    matrix = (
        _whole(form, conforming)
        if conforming
        else TermOperator(form, problem.materials, free, partial(_assembled, form))
    )
    hierarchy = Hierarchy(problem, form, free, conforming, outline)
    stiffness = Stiffness(
        problem, form, embedding, free, matrix, hierarchy, Pressures.of(form, problem.materials), None
    )
    return (
        replace(stiffness, floating=Floating(form, problem, stiffness.vector))
        if problem.supports.floating
        else stiffness
    )


def _conforming(form: WeakForm, embedding: Embedding | None, terms: Iterable[AnyTerm]) -> BlockMatrix:
    """Return the matrix of terms that couple no two cells but tied ones."""
    space = form.mesh.space
    if embedding:
        return embedding.assembled(terms)
    return coupled_matrix(tie_pattern(form.mesh.backend, space.mesh), space, terms)


def _assembled(form: WeakForm) -> BlockMatrix:
    return coupled_matrix(form.mesh.neighbours(), form.mesh.space, chain(form.facet_terms(), form.conforming_terms()))


def _whole(form: WeakForm, conforming: BlockMatrix) -> BlockMatrix:
    if form.mesh.space.continuous:
        return conforming
    matrix = coupled_matrix(form.mesh.neighbours(), form.mesh.space, form.facet_terms())
    matrix.add(1.0, conforming)
    return matrix
