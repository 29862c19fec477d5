# Annealing: each temperature starts from the state that the one before left. The two seeds run side by side.
parameters:
  seed: [1, 2]
  temperature: [8, 4, 2, 1, 0.1]
chain: temperature
pure: true
run: |
  x=10
  if [ -n {{previous.out}} ]; then x=$(cat {{previous.out}}/x); fi
  awk -v x="$x" -v t={{temperature}} -v seed={{seed}} 'BEGIN {
    srand(seed)
    for (i = 0; i < 1000; i++) { y = x + rand() - 0.5; if (y * y < x * x - t * log(rand() + 1e-9)) x = y }
    print x
  }' | tee {{out}}/x
metrics:
  x: '\S+'
