"""The checked mesh, its facet topology, the built-in shapes and the readers."""
