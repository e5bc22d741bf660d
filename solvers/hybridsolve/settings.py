"""What a user may choose about a solve."""

from dataclasses import dataclass
from typing import Literal, get_args

Device = Literal["auto", "cpu", "gpu"]
Method = Literal["auto", "cg", "gmres", "bicgstab", "cholesky", "lu"]
Preconditioner = Literal["auto", "none", "jacobi", "block_jacobi", "amg", "multilevel"]
Format = Literal["auto", "bsr", "csr"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The method and its stopping rule. `max_iterations=None` suits the limit to the preconditioner."""

    method: Method = "auto"
    preconditioner: Preconditioner = "auto"
    format: Format = "auto"
    rtol: float = 1e-8
    max_iterations: int | None = None

    def __post_init__(self) -> None:
        for name, choices in (("method", Method), ("preconditioner", Preconditioner), ("format", Format)):
            if getattr(self, name) not in get_args(choices):
                raise ValueError(f"{name} is {getattr(self, name)!r}; choose one of {', '.join(get_args(choices))}")
        if not 0 < self.rtol < 1:
            raise ValueError(f"rtol is {self.rtol}; it must lie between 0 and 1")
        if self.max_iterations is not None and self.max_iterations < 1:
            raise ValueError(f"max_iterations is {self.max_iterations}; it must be at least 1")
