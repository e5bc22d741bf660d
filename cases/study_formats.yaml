# A study of the inclusion: diagonal CG in every sparse format; run it with --device gpu
mesh: {shape: inclusion, radii: [5, 200], cells: [350, 160], shuffle: true}
model: plane_strain
discretization: {method: sipg, degree: 1, penalty: 1000, dirichlet: strong}
materials:
  - {region: inclusion, E: 1, nu: 0.3}
  - {region: matrix, E: 1, nu: 0.25}
supports:
  - {boundary: interface, displacement: [x, y]}
  - {boundary: bottom, displacement: {y: 0}}
  - {boundary: left, displacement: {x: 0}}
solver: {method: cg, preconditioner: jacobi}
study:
  vary:
    solver.format: [csr, bsr, coo, hyb, ell]
