# The L-shaped membrane: its eigenvalues are 9.63972, 15.19725, 19.73921, 29.52148 and 31.91264
problem: laplace_eigen
mesh: ../meshes/lshape.msh
supports:
  - {boundary: rim}
eigen: {count: 5}
