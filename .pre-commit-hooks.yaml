- id: mcp-swarms-review
  name: mcp-swarms review
  description: Has several models review what is being committed.
  language: python
  # A later --fail-on, in a user's `args`, replaces this one.
  entry: mcp-swarms review staged --fail-on high
  pass_filenames: false
  # Otherwise pre-commit skips a commit that only deletes files.
  always_run: true
  # Otherwise it hides the findings of a review that passes.
  verbose: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
