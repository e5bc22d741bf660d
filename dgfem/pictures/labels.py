"""Supports, loads, masses and heat conditions in words, for a legend or a table."""

from typing import Any

import numpy as np

from dgfem.model.conditions import Condition, Selection
from dgfem.pictures.notation import number_text


def place_text(entry: Selection, digits: int = 6) -> str:
    if isinstance(entry, Condition) and entry.acts_at_nodes:
        nodes = np.unique(entry.value[:, 0])
        return f"{len(nodes):,} nodes" if len(nodes) > 1 else f"node {nodes[0]:.0f}"
    if isinstance(entry, Condition) and entry.point:
        return f"at {value_text(entry.point, digits)}"
    if entry.near:
        return f"near {value_text(entry.near, digits)}"
    groups = entry.boundary or entry.region
    return ", ".join(groups) if groups else f"where {entry.where}" if entry.where else "everywhere"


def condition_text(condition: Condition, is_scalar: bool, digits: int = 6) -> str:
    """Say what is given. Of a table of nodes, that is only its kind."""
    kind, value = condition.kind.replace("_", " "), condition.value
    if condition.acts_at_nodes:
        return kind
    at = f" at {value_text(condition.at, digits)}" if condition.at else ""
    if kind != "displacement":
        ambient = f" to {value_text(condition.ambient, digits)}" * (kind == "convection")
        return f"{kind} {value_text(value, digits)}{ambient}{at}"
    parts = [f"u_{name} = {value_text(given, digits)}" for name, (given, _) in condition.prescribed.items()]
    if is_scalar or isinstance(value, list):
        parts = [f"u = {value_text(0 if is_scalar else value, digits)}"]
    if condition.rigid:
        parts = [f"rigid{at}", *parts]
        parts += [f"rotation {value_text(condition.rotation, digits)}"] if condition.turns else []
    return ", ".join(parts)


def value_text(value: Any, digits: int = 6) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {value_text(entry, digits)}" for key, entry in value.items())
    if isinstance(value, list):
        return f"({', '.join(value_text(entry, digits) for entry in value)})"
    return value if isinstance(value, str) else number_text(value, digits)
