"""What a user may choose about a solve."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

Device = Literal["auto", "cpu", "gpu"]
Method = Literal[
    "auto", "cg", "gmres", "bicgstab", "band_cholesky", "bordered_cholesky", "cholesky", "ldlt", "lu", "schur", "petsc"
]
Preconditioner = Literal["auto", "none", "jacobi", "block_jacobi", "ainv", "ilut", "amg", "multilevel", "pyamg"]
Format = Literal["auto", "csr", "coo", "bsr", "ell", "hyb", "dense", "matrix_free"]
Precision = Literal["auto", "double", "mixed"]
Ordering = Literal["auto", "natural", "rcm", "sweep", "quotient_tree", "one_way", "minimum_degree", "nested_dissection"]
EigenMethod = Literal["auto", "subspace", "lobpcg"]

CHOLESKY_METHODS: tuple[Method, ...] = ("band_cholesky", "bordered_cholesky", "cholesky")
DIRECT_METHODS: tuple[Method, ...] = (*CHOLESKY_METHODS, "ldlt", "lu")
KRYLOV_METHODS: tuple[Method, ...] = ("cg", "gmres", "bicgstab")
BAND_ORDERINGS = ("auto", "natural", "rcm", "sweep", "quotient_tree")
INCOMPLETE_DEFAULTS = {"ainv": (100, 0.1), "ilut": (60, 1e-6)}
"""The `fill` and the `drop` of the preconditioners that have them."""
SMALLEST_TOL = 1e-15


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The method and its stopping rule. `max_iterations=None` suits the limit to the method.

    `ainv` and `ilut` keep at most `fill` entries a row in each factor, and none below `drop`. `device_memory` caps
    the bytes of all the GPU arrays of a call. With `precision="mixed"`, multigrid reads its matrices in single
    precision where that is safe; the answer is as accurate.
    """

    method: Method = "auto"
    preconditioner: Preconditioner = "auto"
    fill: int | None = None
    drop: float | None = None
    format: Format = "auto"
    ordering: Ordering = "auto"
    rtol: float = 1e-8
    max_iterations: int | None = None
    device_memory: int | None = None
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        _check_choices(
            self, method=Method, preconditioner=Preconditioner, format=Format, ordering=Ordering, precision=Precision
        )
        if not 0 < self.rtol < 1:
            raise ValueError(f"rtol is {self.rtol}; it must lie between 0 and 1")
        if self.preconditioner in INCOMPLETE_DEFAULTS:
            for name, default in zip(("fill", "drop"), INCOMPLETE_DEFAULTS[self.preconditioner], strict=True):
                if getattr(self, name) is None:
                    object.__setattr__(self, name, default)
        elif (self.fill, self.drop) != (None, None):
            raise ValueError(f"preconditioner '{self.preconditioner}' takes no fill or drop; only ainv and ilut do")
        if not 0 <= (self.drop or 0) < 1:
            raise ValueError(f"drop is {self.drop}; it must be at least 0, and below 1")
        for name in ("fill", "max_iterations", "device_memory"):
            if getattr(self, name) is not None:
                _check_count(self, name)


@dataclass(frozen=True, kw_only=True)
class EigenSettings:
    """How many of the lowest eigenpairs to find, by which method, and the eigenvalues' relative accuracy.

    `sturm_check` confirms by a factorisation that none was missed; `auto` does so where that costs little.
    """

    count: int = 10
    method: EigenMethod = "auto"
    tol: float = 1e-10
    sturm_check: bool | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        _check_choices(self, method=EigenMethod)
        _check_count(self, "count")
        if self.sturm_check not in ("auto", True, False):
            raise ValueError(f"sturm_check is {self.sturm_check!r}; choose True, False or 'auto'")
        if not SMALLEST_TOL <= self.tol < 1:
            raise ValueError(f"tol is {self.tol}; it must lie between {SMALLEST_TOL} and 1")


def _check_choices(settings: object, **choices: Any) -> None:
    for name, literal in choices.items():
        if getattr(settings, name) not in get_args(literal):
            raise ValueError(f"{name} is {getattr(settings, name)!r}; choose one of {', '.join(get_args(literal))}")


def _check_count(settings: object, name: str) -> None:
    """Also turns a whole float, such as 3e9, or a NumPy integer into an `int`."""
    value = getattr(settings, name)
    if isinstance(value, str) or not value >= 1 or value % 1:
        raise ValueError(f"{name} is {value!r}; it must be a whole number, at least 1")
    object.__setattr__(settings, name, int(value))
