"""Pictures of a result. Only `request` and `launch` run in the caller's process; the rest runs in a child, with VTK."""
