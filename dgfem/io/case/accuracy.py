"""The `accuracy` section."""

from typing import Annotated, Literal

from pydantic import Field

from dgfem.io.case.values import Number, Section, Whole

LEAST_TOLERANCE = 1e-10


class Accuracy(Section):
    """Refines the mesh where that is needed, until one result is as accurate as asked."""

    tolerance: Annotated[Number, Field(ge=LEAST_TOLERANCE, lt=1)] = 0.01
    """The relative error that is allowed: 0.01 is 1 %."""
    of: str | None = None
    """`energy` (the default), `peaks.NAME`, `probes.NAME`, or `eigenvalues` (the default of eigenproblems)."""
    refine: Literal["hp", "h"] = "hp"
    """`hp` splits cells and raises their degrees, starting from at least 2. `h` only splits them."""
    max_unknowns: Literal["auto"] | Annotated[Whole, Field(ge=1)] = "auto"
    """No refined mesh has more. With `auto`, no step takes more than half of the free memory."""
