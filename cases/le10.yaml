# NAFEMS LE10, a thick plate held along a line: stress yy at D is -5.38e6
mesh: ../meshes/le10_plate.msh
materials:
  - {region: plate, E: 210e9, nu: 0.3}
supports:
  - {boundary: sym_x, displacement: {x: 0}}
  - {boundary: sym_y, displacement: {y: 0}}
  - {boundary: outer, displacement: {x: 0, y: 0}}
  - {boundary: midline, displacement: {z: 0}}
loads:
  - {boundary: top, pressure: 1e6}
probes:
  D: [2, 0, 0.3]
