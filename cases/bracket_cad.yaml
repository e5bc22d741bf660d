# The stress in the fillet of a steel bracket, to 1 %, from its STEP file; needs the 'cad' extra; in mm and newtons
mesh: ../meshes/bracket.step
materials:
  - {E: 210000, nu: 0.3}
supports:
  - {near: [75, 40, 0], displacement: [0, 0, 0]}
loads:
  - {near: [6, 52, 70], force: [500, 300, -1000]}
peaks:
  fillet: {near: [13.8, 40, 13.8]}
accuracy: {tolerance: 0.01, of: peaks.fillet}
