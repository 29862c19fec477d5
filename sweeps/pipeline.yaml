# Make each data set once, compress it at every level, then pick the best level for each.
parameters:
  lines: [10000, 100000]
  level: [1, 5, 9]
pure: true
steps:
  make:
    per: [lines]
    run: seq {{lines}} > {{out}}/numbers
  compress:
    needs: [make]
    run: gzip -{{level}} < {{make.out}}/numbers | wc -c
    metrics: {bytes: '\d+'}
  best:
    per: [lines]
    needs: [compress]
    run: |
      awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
        NR == 2 || $column["bytes"] < least { least = $column["bytes"]; level = $column["level"] }
        END { printf "{\"best_level\": %d}\n", level }' {{compress.table}}
