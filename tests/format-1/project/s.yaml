resources:
  quick: {cores: 2, env: {NAP: "0.1"}}
  slow: {cores: 1, env: {NAP: "20"}}
parameters:
  label: ["it's", 1.10]
  n: 1..3
derive: {square: n * n}
steps:
  solve:
    pure: true
    setup: . ./lib.sh
    env: {LABEL: "{{label}}"}
    inputs: [data/*.txt, "sizes/{{n}}"]
    templates: {in.cfg: in.tpl}
    metrics: {y: 'y=(\d+)'}
    run: sleep $NAP; sh job.sh {{label}} "{{n}}" '{{square}}' > {{out}}/said; cat {{out}}/said
  gather:
    per: []
    needs: [solve]
    requires: name == "quick"
    run: [cp, "{{solve.table}}", /dev/null]
  check:
    per: []
    retries: 1
    requires: name == "quick"
    run: test -e mended || { echo not mended >&2; exit 3; }
