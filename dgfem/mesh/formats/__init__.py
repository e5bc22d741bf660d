"""One reader for each file format. Each gives a `Listing`, from which `dgfem.mesh.mending` makes a raw mesh."""
