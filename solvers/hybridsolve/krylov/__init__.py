"""Krylov methods, written once for both backends. Internal."""
