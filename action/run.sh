#!/usr/bin/env bash
# The one step of action.yml, which sets the variables that are not GitHub's own.
set -euo pipefail

refuse() {
    echo "::error title=mcp-swarms::$1"
    exit 2
}

notice() {
    echo "::notice title=mcp-swarms::$1"
    printf '%s\n\n' "$1" >>"$GITHUB_STEP_SUMMARY"
}

is_from_fork() {
    [[ $HEAD_REPOSITORY != "$GITHUB_REPOSITORY" ]]
}

# An earlier step may have put the reviewed code where programs and modules are looked for.
ignore_the_checkout() {
    local entries entry kept=
    IFS=: read -ra entries <<<"$PATH"
    for entry in "${entries[@]}"; do
        [[ $entry != /* || $entry/ == "$GITHUB_WORKSPACE"/* ]] || kept+=:$entry
    done
    PATH=${kept#:}
    unset PYTHONPATH PYTHONHOME
    export PYTHONSAFEPATH=1
}

read_inputs() {
    local models words
    read -ra models -d '' <<<"${INPUT_MODELS//,/ }" || true # It reports the end of the input.
    flags=("${models[@]/#/--model=}")
    [[ -z $INPUT_FAIL_ON ]] || flags+=("--fail-on=$INPUT_FAIL_ON")
    [[ -z $INPUT_MAX_COST_USD ]] || flags+=("--max-cost-usd=$INPUT_MAX_COST_USD")
    [[ ${INPUT_PROVE,,} =~ ^(true|false|)$ ]] || refuse "prove must be true or false."
    # xargs reads quotes as a shell does, but runs and expands nothing.
    xargs --no-run-if-empty printf '%s\0' <<<"$INPUT_ARGS" >"$folder/args" ||
        refuse "args has a quote that is not closed on its line."
    mapfile -td '' words <"$folder/args"
    flags+=("${words[@]}")
}

# The token is only in this command's environment. The empty header removes the one that
# actions/checkout may have stored, since GitHub refuses two.
fetch() {
    local key=http.$GITHUB_SERVER_URL/.extraheader login
    login=$(printf 'x-access-token:%s' "$GITHUB_TOKEN" | base64 --wrap=0)
    GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=$key GIT_CONFIG_VALUE_0='' \
        GIT_CONFIG_KEY_1=$key GIT_CONFIG_VALUE_1="Authorization: Basic $login" \
        git -c core.hooksPath=/dev/null fetch --quiet --no-tags --no-recurse-submodules "$@" \
        "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$BASE_COMMIT" "$HEAD_COMMIT" ||
        refuse "The history could not be fetched. The token needs the permission contents: read."
}

# All of the history, because a part of it can give the wrong merge base.
enter_repository() {
    if [[ ! -e $GITHUB_WORKSPACE/.git ]]; then
        # Not in the workspace, where a later step might run a fork's code.
        git init --quiet "$folder/repository"
        cd "$folder/repository"
        fetch
        GIT_LFS_SKIP_SMUDGE=1 git -c core.hooksPath=/dev/null checkout --quiet "$HEAD_COMMIT"
        return
    fi
    cd "$GITHUB_WORKSPACE"
    if [[ $(git rev-parse --is-shallow-repository) == true ]]; then fetch --unshallow; else fetch; fi
}

install_sandbox() {
    local packages=() is_restricted
    is_restricted=$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null || true)
    command -v bwrap >/dev/null || packages+=(bubblewrap)
    [[ $is_restricted != 1 ]] || packages+=(apparmor-profiles)
    if ((${#packages[@]})); then
        sudo apt-get update -qq
        sudo apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
    fi
    if [[ $is_restricted == 1 ]]; then
        sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict
    fi
}

[[ $RUNNER_OS == Linux ]] || refuse "This action needs Linux, such as runs-on: ubuntu-latest."
[[ -n $HEAD_COMMIT ]] || refuse "There is no pull request. Run this action on: pull_request."
if is_from_fork && [[ $SECRET_SOURCE == None ]]; then
    notice "Not reviewed: a pull request from a fork gets no secrets, so there is no model key."
    exit 0
fi

ignore_the_checkout
folder=$(mktemp --directory "$RUNNER_TEMP/mcp-swarms.XXXXXX")
read_inputs
enter_repository
"$BASH" "$GITHUB_ACTION_PATH/action/install.sh" "$folder"

if [[ ${INPUT_PROVE,,} == true ]]; then
    if is_from_fork; then
        notice "Findings are not reproduced, because a fork's code must not run beside secrets."
    else
        install_sandbox
        flags+=(--prove)
    fi
fi

# Not as annotations, which would stand beside each comment and repeat it.
status=0
"$folder/venv/bin/mcp-swarms" review "${flags[@]}" --post --format markdown |
    tee "$folder/review.md" || status=$?
# GitHub refuses a summary of over 1 MiB.
head --bytes=1000000 "$folder/review.md" >>"$GITHUB_STEP_SUMMARY"
exit $status
