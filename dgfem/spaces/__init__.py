"""Quadrature, basis tables, the numbering of unknowns, and transfers between spaces."""
