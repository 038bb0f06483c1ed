name: mcp-swarms review
description: Have several models review a pull request, and post what they find on it.
inputs:
  models:
    description: The reviewers, separated by spaces or commas. By default, a team spread over your vendors.
    default: ""
  fail-on:
    description: Fail for a finding this bad or worse (critical, high, medium or low).
    default: ""
  max-cost-usd:
    description: The budget of each run. By default, 5.
    default: ""
  prove:
    description: Reproduce the findings in a sandbox (true or false). Never for a fork.
    default: "false"
  args:
    description: More flags for `mcp-swarms review`. Quotes group words, and nothing is expanded.
    default: ""
  github-token:
    description: Fetches the history and posts the review.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Review the pull request
      shell: bash
      run: '"$BASH" "$GITHUB_ACTION_PATH/action/run.sh"'
      env:
        INPUT_MODELS: ${{ inputs.models }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_MAX_COST_USD: ${{ inputs.max-cost-usd }}
        INPUT_PROVE: ${{ inputs.prove }}
        INPUT_ARGS: ${{ inputs.args }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        BASE_COMMIT: ${{ github.event.pull_request.base.sha }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        SECRET_SOURCE: ${{ github.secret_source }}
