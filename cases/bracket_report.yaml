# A steel bracket under two load cases, with a report.html for a checker; in mm, N, MPa and tonnes
mesh: ../meshes/bracket.msh
materials:
  - {E: 210000, nu: 0.3, density: 7.85e-9, yield_strength: 355}
supports:
  - {name: base, boundary: fixed, displacement: [0, 0, 0]}
load_cases:
  pull:
    - {boundary: loaded, force: [-2000, 0, 0]}
  side:
    - {boundary: loaded, force: [-1000, 800, 0]}
    - {gravity: [0, 0, -9810]}
peaks:
  fillet: {near: [13.8, 40, 13.8]}
discretization: {method: continuous}
output: {report: true}
