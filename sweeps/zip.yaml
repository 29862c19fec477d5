# Lists that advance together: a finer grid needs a shorter time step.
parameters:
  cells: [10, 20, 40]
  dt: [0.004, 0.001, 0.00025]
  diffusivity: 0.25..1 by 0.25
zip: [[cells, dt]]
pure: true
run: [awk, -v, "cells={{cells}}", -v, "dt={{dt}}", -v, "k={{diffusivity}}", -f, data/heat.awk]
