# Tasks that save and go on. Raise the limits, press Ctrl-C and run it again: no number is tried twice.
parameters:
  limit: [5000, 15000]
run: bash data/primes.sh {{limit}} {{checkpoint}}
checkpoint: {signal: USR1, grace: 10s, every: 5s}
progress: 'tried (\d+)/(\d+)'
metrics: {primes: 'primes=(\d+)'}
