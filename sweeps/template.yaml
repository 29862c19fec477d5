# A program that reads its settings from a file: each task gets its own, rendered into its folder.
parameters:
  rate: [0.01, 0.03, 0.05]
  years: [10, 30]
templates:
  savings.cfg: data/savings.cfg.tpl
outputs: [balance.txt]
pure: true
run: |
  cd {{out}}
  awk '{ set[$1] = $3 } END { print set["deposit"] * (1 + set["rate"]) ^ set["years"] }' savings.cfg | tee balance.txt
metrics:
  balance: '\S+'
