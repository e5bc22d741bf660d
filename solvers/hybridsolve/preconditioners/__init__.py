"""Preconditioners, each an `Operator` that approximates the inverse. Internal."""
