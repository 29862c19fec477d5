resources: {here: {cores: 2}}
parameters: {n: 1..2}
checkpoint: {every: never}
metrics: {first: 'first=(\d+)'}
run: |
  state=$(cat {{checkpoint}}/state 2>/dev/null) || echo first=$SWEEPSTAKE_ATTEMPT
  state=$state$SWEEPSTAKE_ATTEMPT
  trap 'echo $state > {{checkpoint}}/state; exit' USR1
  echo "at $state"
  until [ -e finish-{{n}} ]; do sleep 0.02; done
  echo $state > {{out}}/state
