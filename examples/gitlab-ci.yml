# Add this job to .gitlab-ci.yml. In the project's CI/CD variables, set your models' keys and
# GITLAB_TOKEN, an access token with the api scope and the Developer role. Mask them, but do not
# protect them, or a merge request's pipeline will not get them.
review:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  needs: []
  # The project's before_script, cache and variables could run the reviewed code.
  inherit:
    default: false
    variables: false
  # Two jobs at once would both post.
  resource_group: review-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
    REVIEWER_URL: URL # Of the mcp-swarms repository
    REVIEWER_COMMIT: COMMIT
  script:
    - reviewer=$(mktemp -d)
    - git clone --quiet --no-checkout "$REVIEWER_URL" "$reviewer/source"
    - git -C "$reviewer/source" checkout --quiet "$REVIEWER_COMMIT"
    - bash "$reviewer/source/action/install.sh" "$reviewer"
    - rm -f gl-code-quality-report.json # The change could have put a link there.
    - >-
      "$reviewer/venv/bin/mcp-swarms" review --post --fail-on high --max-cost-usd 2
      --format gitlab > gl-code-quality-report.json
  after_script: # A skipped or refused review leaves it empty, which is not JSON.
    - test -s gl-code-quality-report.json || rm -f gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
