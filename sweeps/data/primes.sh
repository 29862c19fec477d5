#!/bin/bash
# Counts the primes up to $1. On SIGUSR1 it saves into the folder $2 and exits, and it goes on from what it finds there.
limit=$1 state=$2/state
n=1 found=0 asked=
if [ -e "$state" ]; then read -r n found < "$state"; fi
trap 'asked=yes' USR1

while ((n < limit)); do
  if [ "$asked" ]; then
    echo "$n $found" > "$state"
    exit 0
  fi
  ((++n))
  for ((d = 2; d * d <= n && n % d; d++)); do :; done
  ((d * d > n && ++found))
  ((n % 1000)) || echo "tried $n/$limit"
done
echo "primes=$found"
