# NAFEMS FV32, a tapered cantilever in its plane: 44.623, 130.03, 162.70, 246.05, 379.90 and 391.44 Hz
problem: vibration
mesh: ../meshes/fv32_membrane.msh
model: plane_stress
thickness: 0.05
materials:
  - {region: membrane, E: 200e9, nu: 0.3, density: 8000}
supports:
  - {boundary: root, displacement: [0, 0]}
eigen: {count: 6}
