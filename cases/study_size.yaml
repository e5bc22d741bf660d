# A study of the inclusion: the condition number and the error against the size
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
exact:
  displacement:
    - x * min(1, (1 + 80000 / (x**2 + y**2)) / 3201)
    - y * min(1, (1 + 80000 / (x**2 + y**2)) / 3201)
solver: {method: cg, condition_number: true}
study:
  vary:
    discretization.method: [continuous, sipg]
    mesh.cells: [[24, 12], [36, 18], [48, 24], [72, 36], [96, 48], [192, 96]]
