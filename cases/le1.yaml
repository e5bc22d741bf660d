# NAFEMS LE1, the elliptic membrane: stress yy at D is 92.7e6
mesh: ../meshes/le1_membrane.msh
model: plane_stress
materials:
  - {region: membrane, E: 210e9, nu: 0.3}
supports:
  - {boundary: sym_x, displacement: {x: 0}}
  - {boundary: sym_y, displacement: {y: 0}}
loads:
  - {boundary: outer, pressure: -10e6}
probes:
  D: [2, 0]
