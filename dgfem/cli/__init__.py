"""The `dgfem` command."""
