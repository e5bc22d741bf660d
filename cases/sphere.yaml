# A thick sphere as a body of revolution, in two load cases: under pressure, the inner hoop stress is 5/7 of it
mesh: {shape: annulus, radii: [0.1, 0.2], cells: [12, 16]}
model: axisymmetric
materials:
  - {E: 210e9, nu: 0.3, alpha: 1.2e-5}
supports:
  - {boundary: bottom, displacement: {y: 0}}
load_cases:
  pressure:
    - {boundary: inner, pressure: 70e6}
  heat:
    - {temperature_change: "100 * (0.2 / hypot(x, y) - 1)"}
probes:
  inside: [0.1, 0]
