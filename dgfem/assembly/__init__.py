"""From a space and a case to a linear system."""
