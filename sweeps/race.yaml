# Estimates pi by throwing darts, on two pools of this machine. Attempts on `ailing` wait half a minute before they
# compute, as they would on a host with a hung file system. Replicas on `healthy` overtake them.
resources:
  healthy: {cores: 3, env: {STALL: "0"}}
  ailing: {cores: 1, env: {STALL: "30"}}
parameters:
  darts: [100000, 300000, 1000000]
  seed: 1..8
pure: true
run: |
  sleep "$STALL"
  awk -v darts={{darts}} -v seed={{seed}} 'BEGIN {
    srand(seed)
    for (i = 0; i < darts; i++) { x = rand(); y = rand(); hits += x * x + y * y < 1 }
    printf "{\"pi\": %.5f}\n", 4 * hits / darts
  }'
