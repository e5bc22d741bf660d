"""Block-sparse matrices on either backend. Internal."""
