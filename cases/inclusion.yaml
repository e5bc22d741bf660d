# A quarter disk whose inclusion is blown up to twice its radius; has an exact answer
mesh: {shape: inclusion, radii: [5, 200], cells: [48, 24], shuffle: true}
model: plane_strain
discretization: {method: sipg, degree: 1}
materials:
  - {region: inclusion, E: 1, nu: 0.3}
  - {region: matrix, E: 1, nu: 0.25}
supports:
  - {boundary: interface, displacement: [x, y]}  # u_r = 5 on an interior boundary
  - {boundary: bottom, displacement: {y: 0}}
  - {boundary: left, displacement: {x: 0}}
probes:
  rim: [200, 0]
# u_r = r inside, and A r + B / r outside, with u_r(5) = 5 and no radial stress at 200.
exact:
  displacement:
    - x * min(1, (1 + 80000 / (x**2 + y**2)) / 3201)
    - y * min(1, (1 + 80000 / (x**2 + y**2)) / 3201)
