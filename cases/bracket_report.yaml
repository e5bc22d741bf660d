# The stress in a steel bracket's fillet under two load cases, with a report.html for a checker; in mm, N and tonnes
mesh: ../meshes/bracket.msh
materials:
  - {E: 210000, nu: 0.3, density: 7.85e-9}
supports:
  - {name: bolts, boundary: fixed, displacement: [0, 0, 0]}
load_cases:
  pull:
    - {boundary: loaded, force: [-2000, 0, 0]}
  side:
    - {boundary: loaded, force: [-1000, 800, 0]}
    - {gravity: [0, 0, -9810]}
peaks:
  fillet: {where: "x > 11.9 and x < 21 and z > 11.9 and z < 21"}
discretization: {method: continuous}
accuracy: {tolerance: 0.03, of: peaks.fillet}
output: {report: true}
