# Cook's membrane at nu = 0.4999, a test of locking: the tip rises by 7.771
mesh: ../meshes/cook_membrane.msh
model: plane_strain
materials:
  - {region: panel, E: 250, nu: 0.4999}
supports:
  - {boundary: clamped, displacement: [0, 0]}
loads:
  - {boundary: loaded, traction: [0, 6.25]}
probes:
  mid_edge: [48, 52]
  tip: [48, 60]
