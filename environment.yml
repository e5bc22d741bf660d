# dgfem with PETSc and its MPI. Make it from the root of a checkout: see docs/mpi.md.
name: dgfem
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - petsc4py
  - petsc=*=real*
  - libblas=*=*openblas
  - mpi4py
  - mpich
  - pip
  - pip:
      - --editable .[test]
