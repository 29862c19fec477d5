# One task for each file. Editing a file makes its result stale, and no other.
parameters:
  file: files("../docs/*.md")
inputs: ["{{file}}"]
pure: true
run: wc -w < {{file}}
metrics:
  words: '\d+'
