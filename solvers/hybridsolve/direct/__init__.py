"""Direct solvers. Internal."""
