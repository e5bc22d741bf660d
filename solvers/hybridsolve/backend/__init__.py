"""Devices, and the kernels and vector arithmetic that run on them. Internal."""
