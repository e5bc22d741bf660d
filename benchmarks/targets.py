"""One row of the table of speed targets."""

from typing import NamedTuple


class Row(NamedTuple):
    """`figure` should reach `target`, or stay under it if `at_most`. `ours` and `peer` are text."""

    work: str
    ours: str
    peer: str
    figure: float
    target: float
    unit: str = "x"
    at_most: bool = False

    @classmethod
    def speed_up(cls, work, seconds, peer, peer_seconds, target):
        return cls(work, f"{seconds:.3g} s", f"{peer}, {peer_seconds:.3g} s", peer_seconds / seconds, target)

    @classmethod
    def limit(cls, work, figure, target, unit, ours=""):
        return cls(work, ours, "", figure, target, unit, at_most=True)

    @property
    def margin(self):
        """From 1, the target is met."""
        return self.target / self.figure if self.at_most else self.figure / self.target

    def __str__(self):
        target = f"{'≤' if self.at_most else '≥'} {self.target:g}{self.unit}{', **missed**' if self.margin < 1 else ''}"
        return f"| {self.work} | {self.ours} | {self.peer} | {self.figure:.3g}{self.unit} | {target} |"
