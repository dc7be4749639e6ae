#!/usr/bin/env bash
# Runs `ctxtrail check` for action.yml. Inputs arrive only in the environment, so none is read as shell code.
export PATH="$PWD/node_modules/.bin:$PATH"
export CTXTRAIL_URL="${INPUT_URL:-$CTXTRAIL_URL}" CTXTRAIL_KEY="${INPUT_KEY:-$CTXTRAIL_KEY}"

input() {
  printenv "INPUT_$(tr 'a-z-' 'A-Z_' <<<"$1")"
}

check() {
  local args=() name value
  for name in project agent max-context max-context-pct context-window max-growth max-growth-pct max-cost-usd \
    no-findings fail-on-severity baseline fail-on version since until baseline-version baseline-since baseline-until \
    min-traces max-findings-rise max-failures-rise max-cost-rise-pct max-latency-rise-pct fail-on-new-problems; do
    value=$(input "$name")
    [[ -z $value ]] || args+=("--$name" "$value")
  done
  for name in require-stable-prefix no-dead-schemas no-tagged-eviction; do
    case $(input "$name") in
      true | True | TRUE) args+=("--$name") ;;
      false | False | FALSE | "") ;;
      *) echo "The input $name must be true or false." && return 2 ;;
    esac
  done
  while read -r value; do
    [[ -z $value ]] || args+=(--ignore "$value")
  done <<<"$INPUT_IGNORE"
  while read -r value; do
    [[ -z $value ]] || args+=(--metadata "$value")
  done <<<"$INPUT_METADATA"
  # Only a comparison goes without a trace. Otherwise an empty one is passed on, and refused.
  if [[ -n $INPUT_TRACE || -z $INPUT_BASELINE_VERSION$INPUT_BASELINE_SINCE$INPUT_BASELINE_UNTIL ]]; then
    # The start of an id could name another job's trace, if this job's was never sent.
    [[ $INPUT_TRACE == latest ]] || args+=(--exact)
    args+=(-- "$INPUT_TRACE")
  fi

  if ! command -v ctxtrail >/dev/null; then
    echo "ctxtrail is not installed. Add it to the project's dependencies, and install those before this step."
    return 2
  fi
  NO_COLOR=1 ctxtrail check "${args[@]}"
}

report=$(check 2>&1)
code=$?

# The report can quote captured text, which must neither end the output early nor command the runner.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
printf '::stop-commands::%s\n%s\n::%s::\n' "$token" "$report" "$token"
{
  echo "passed=$([[ $code == 0 ]] && echo true || echo false)"
  echo "exit-code=$code"
  printf 'report<<%s\n%s\n%s\n' "$token" "$report" "$token"
} >>"$GITHUB_OUTPUT"
exit "$code"
