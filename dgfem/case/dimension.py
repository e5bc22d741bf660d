"""The checks on a case that have to wait for the mesh's dimension."""

from dgfem.case.model import Case
from dgfem.errors import InputError, Key


def check_dimension(case: Case, dimension: int) -> None:
    """Raise unless the model and every vector suit a mesh of this dimension."""
    if dimension == 2 and case.model is None and not case.is_scalar:
        raise InputError("a 2D mesh needs a model; add 'model: plane_stress', plane_strain or axisymmetric", ("model",))
    if dimension == 3 and (case.model or case.thickness != 1):
        raise InputError(
            "applies to 2D meshes, and this one is 3D; remove it", ("model" if case.model else "thickness",)
        )
    vectors: dict[Key, object] = {("probes", name): point for name, point in case.probes.items()}
    vectors |= {
        (*key, load.kind): getattr(load, load.kind) for loads in case.named_loads.values() for load, key in loads
    }
    vectors |= {("supports", i, "point"): support.point for i, support in enumerate(case.supports)}
    vectors |= {("supports", i, "displacement"): support.displacement for i, support in enumerate(case.supports)}
    if case.exact:
        vectors["exact", "displacement"] = case.exact.displacement
    for key, vector in vectors.items():
        if isinstance(vector, list) and len(vector) != dimension:
            hint = " (a decimal comma splits a number in two)" if len(vector) > dimension else ""
            raise InputError(f"a {dimension}D mesh needs {dimension} components here, not {len(vector)}{hint}", key)
    for index, support in enumerate(case.supports):
        if dimension == 2 and "z" in support.held():
            raise InputError("a 2D mesh has no z displacement; remove it", ("supports", index, "displacement", "z"))
