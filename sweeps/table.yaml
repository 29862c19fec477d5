# Each row of a file is a point, crossed with the parameters.
table: data/planets.csv
parameters:
  star_mass: [0.5, 1, 2]
pure: true
run: awk -v a={{distance}} -v m={{star_mass}} 'BEGIN { printf "{\"years\":%.3f}\n", sqrt(a * a * a / m) }'
