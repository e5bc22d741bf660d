"""A result with its ways into other libraries."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dgfem.analysis import result
from dgfem.errors import InputError, suggest
from dgfem.io.results.stored_fields import read_grid
from dgfem.mesh.cell_types import Array
from dgfem.pictures.request import Subject
from dgfem.pipeline.views import View
from dgfem.post.host_grid import HostGrid

if TYPE_CHECKING:
    import meshio
    import pyvista


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(result.Result):
    """`load_case` names a load case or a deck's step. Left out, it is the first, or the one that buckles first."""

    _folder: Path | None = field(default=None, repr=False)
    """Of a stored result."""

    def to_pyvista(self, load_case: str | None = None) -> "pyvista.UnstructuredGrid":
        """Return the grid and the arrays of `solution.vtu`."""
        from dgfem.api.pyvista_grid import pyvista_grid

        return pyvista_grid(_grid(self._view(load_case)))

    def to_meshio(self, load_case: str | None = None) -> "meshio.Mesh":
        """Return the grid and the arrays of `solution.vtu`. Cells of degree 2 have meshio's usual types."""
        from dgfem.io.results.meshio_mesh import meshio_mesh

        return meshio_mesh(_grid(self._view(load_case)))

    def to_skfem(self, load_case: str | None = None, *, field: str | None = None) -> tuple[Any, Array]:
        """Return a basis and the coefficients of a `field`: by default the displacement, first mode or temperature."""
        from dgfem.api.skfem_basis import basis_and_coefficients

        view = self._view(load_case)
        return basis_and_coefficients(_grid(view), field, view.subject.case.discretization.method == "continuous")

    def plot(
        self,
        load_case: str | None = None,
        *,
        field: str | None = None,
        scale: float | None = None,
        cut: str | None = None,
        **options: Any,
    ) -> Any:
        """Show the picture of `dgfem view` in a window or a notebook. Other keywords go to PyVista's `Plotter.show`."""
        from dgfem.api.plotting import plot

        return plot(self._view(load_case), field, scale, cut, options)

    def _repr_html_(self) -> str:
        from dgfem.api.notebook import result_html

        return result_html(self)

    def _view(self, load_case: str | None) -> View:
        names = list(self.steps or self.load_cases or ["default"])
        name = (self.governing_load_case or names[0]) if load_case is None else load_case
        if name not in names:
            raise InputError(f"the result has no load case '{name}'; {suggest(str(name), names)}")
        if name in self.load_cases and self.load_cases[name].load_factors == []:
            raise InputError(f"load case '{name}' does not buckle the body, so it has no mode; choose another")
        if not self._folder:
            return self._views[name]
        subject = Subject.read(self._folder, name if self.steps or self.load_cases else None)
        if not subject.vtu:
            raise InputError(f"{self._folder} holds no fields; run the case again with output.fields: true")
        return View(subject, [])


def _grid(view: View) -> HostGrid:
    return read_grid(view.subject.vtu) if view.subject.vtu else HostGrid.of(view.grids)
