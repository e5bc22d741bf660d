# A square membrane with one side fixed: its eigenvalues tend to pi^2 ((i + 1/2)^2 + j^2)
problem: laplace_eigen
mesh: {shape: rectangle, cells: [100, 100]}
discretization: {degree: 1}
supports:
  - {boundary: left}
