# Cook's membrane in plane stress: the middle of the loaded edge rises by 23.96
mesh: ../meshes/cook_membrane.msh
model: plane_stress
materials:
  - {region: panel, E: 1, nu: 0.3333333333333333}
supports:
  - {boundary: clamped, displacement: [0, 0]}
loads:
  - {boundary: loaded, traction: [0, 0.0625]}
probes:
  mid_edge: [48, 52]
  tip: [48, 60]
