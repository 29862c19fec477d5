# A parameter that exists only for some points, and a flag that follows it.
parameters:
  order: [text, numeric]
  key: {values: [1, 2], when: 'order == "numeric"'}
inputs: [data/planets.csv]
pure: true
run: |
  tail -n +2 data/planets.csv | sort -t, {{flag("-n", order == "numeric")}} {{flag("-k", key)}} | sed -n '1s/^/first: /p'
metrics:
  first: 'first: (\w+)'
