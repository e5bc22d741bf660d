# A clamped column under 600 N. Euler's loads are 17.2718, 38.8616 and 155.446 times that
problem: buckling
mesh: ../meshes/column.msh
materials:
  - {region: column, E: 210e9, nu: 0.3}
supports:
  - {boundary: base, displacement: [0, 0, 0]}
loads:
  - {boundary: top, traction: [0, 0, -1e6]}
probes: {top: [0, 0, 1]}
eigen: {count: 3}
