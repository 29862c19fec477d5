parameters: {n: [1, 2]}
outputs: [r]
run: sh ../src/job.sh {{n}} {{out}}
