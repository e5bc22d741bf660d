# A study of the inclusion: NIPG by GMRES and BiCGStab
mesh: {shape: inclusion, radii: [5, 200], cells: [41, 20], shuffle: true}
model: plane_strain
discretization: {method: nipg, degree: 1, penalty: 1000, dirichlet: strong}
materials:
  - {region: inclusion, E: 1, nu: 0.3}
  - {region: matrix, E: 1, nu: 0.25}
supports:
  - {boundary: interface, displacement: [x, y]}
  - {boundary: bottom, displacement: {y: 0}}
  - {boundary: left, displacement: {x: 0}}
solver: {max_iterations: 10000}
study:
  vary:
    solver.method: [gmres, bicgstab]
    solver.preconditioner: [none, {name: ilut, fill: 30, drop: 1e-5}, multilevel]
