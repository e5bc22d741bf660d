# A study of the inclusion: the size at which CG overtakes a direct solve
mesh: {shape: inclusion, radii: [5, 200], cells: [48, 24], shuffle: true}
model: plane_strain
discretization: {method: sipg, degree: 1, penalty: 1000, dirichlet: strong}
materials:
  - {region: inclusion, E: 1, nu: 0.3}
  - {region: matrix, E: 1, nu: 0.25}
supports:
  - {boundary: interface, displacement: [x, y]}
  - {boundary: bottom, displacement: {y: 0}}
  - {boundary: left, displacement: {x: 0}}
study:
  vary:
    discretization.method: [continuous, sipg]
    solver:
      - {method: lu}
      - {method: cg, preconditioner: jacobi}
      - {method: cg, preconditioner: multilevel}
    mesh.cells: [[12, 6], [24, 12], [48, 24], [96, 48], [192, 96]]
