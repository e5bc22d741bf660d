"""Orderings of the graph of a matrix's blocks. Internal."""
