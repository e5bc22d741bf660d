"""The lowest eigenpairs of A x = lambda B x. Internal."""
