# A 4 mm steel panel that overhangs by 400 mm, solved without a matrix: beam theory gives a sag of 0.880 mm
mesh: {shape: box, size: [400, 120, 4], cells: [30, 9, 1], cell: tetra}
materials:
  - {E: 210000, nu: 0, density: 7.85e-9}
supports:
  - {boundary: left, displacement: [0, 0, 0]}
loads:
  - {gravity: [0, 0, -9810]}
solver: {format: matrix_free, precision: mixed}
probes:
  tip: [400, 60, 2]
