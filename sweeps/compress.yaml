# How much does each gzip level gain, and what does it cost? Try: sweepstake export sweeps/compress.yaml
parameters:
  file: [../Cargo.lock, ../LICENSE-APACHE, /bin/bash]
  level: 1..9
inputs: ["{{file}}"]
pure: true
run: |
  before=$(wc -c < {{file}})
  after=$(gzip -{{level}} < {{file}} | wc -c)
  echo "$after bytes, $(( 100 * after / before ))% of the original"
metrics:
  bytes: '(\d+) bytes'
  percent: '(\d+)%'
