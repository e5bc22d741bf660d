# A hole in a wide plate under a pull of 100, refined from 12 cells until its peak of about 300 is right to 0.1 %
mesh: {shape: annulus, radii: [1, 100], cells: [3, 4]}
model: plane_stress
materials:
  - {E: 210000, nu: 0.3}
supports:
  - {boundary: bottom, displacement: {y: 0}}
  - {boundary: left, displacement: {x: 0}}
loads:
  - {boundary: outer, traction: [0, y]}  # 100 times the normal's y
peaks:
  hole: {boundary: inner}
accuracy: {tolerance: 0.001, of: peaks.hole}
