# A Sobol sample of two distributions. Raise `count` and run again: only the new points run.
parameters:
  diffusivity: loguniform(0.01, 1)
  cells: randint(10, 30)
sample: {count: 16, seed: 1}
pure: true
run: awk -v cells={{cells}} -v dt=0.0002 -v k={{diffusivity}} -f data/heat.awk
