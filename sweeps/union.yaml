# Two grids in one sweep: one factor at a time around a baseline, which runs only once.
parameters:
  - {cells: [10, 20, 30], diffusivity: 0.5}
  - {cells: 20, diffusivity: [0.25, 0.5, 1]}
pure: true
run: awk -v cells={{cells}} -v dt=0.0002 -v k={{diffusivity}} -f data/heat.awk
