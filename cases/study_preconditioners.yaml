# A study of the inclusion: CG iterations under every preconditioner; the larger size wants a GPU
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
solver: {method: cg}
study:
  vary:
    mesh.cells: [[48, 24], [350, 160]]
    discretization.method: [continuous, sipg]
    solver.preconditioner:
      - none
      - jacobi
      - ainv
      - amg
      - pyamg
      - {name: ilut, fill: 30, drop: 1e-5}
      - {name: ilut, fill: 60, drop: 1e-6}
      - {name: ilut, fill: 200, drop: 1e-3}
      - multilevel
