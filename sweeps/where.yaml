# Computed values, and a filter that drops the points where the method is unstable.
parameters:
  cells: [10, 20, 40]
  dt: geomspace(1e-4, 1e-2, 5)
derive:
  courant: dt * cells * cells
where: courant <= 0.5
pure: true
run: awk -v cells={{cells}} -v dt={{dt}} -v k=1 -f data/heat.awk
