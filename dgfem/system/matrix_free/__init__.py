"""The interior-penalty stiffness, applied without its matrix."""
