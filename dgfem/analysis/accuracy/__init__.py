"""Adaptation to a stated accuracy: how wrong an answer is, and which cells are to blame."""
