name: ctxtrail check
description: Fail a job when an agent's run passes a budget or departs from its baseline, or when a release is worse than another.

inputs:
  url:
    description: The service's address.
    required: true
  key:
    description: A key that can read.
    required: true
  trace:
    description: 'The trace: its whole id, or "latest". It is required, unless releases or periods are compared.'
  agent:
    description: Check only this agent's steps.
  max-context:
    description: The most tokens in any step's input.
  max-context-pct:
    description: The most of the model's window that a step may fill.
  context-window:
    description: The window for max-context-pct, in place of the model's.
  max-growth:
    description: The most tokens that a step may add.
  max-growth-pct:
    description: The same, as a percentage.
  max-cost-usd:
    description: The most that the run may cost.
  require-stable-prefix:
    description: If true, the cacheable prefix must never change.
  no-dead-schemas:
    description: If true, every tool that is offered must be called.
  no-tagged-eviction:
    description: If true, tagged content must stay in the context.
  no-findings:
    description: Types of finding that fail, with commas between them.
  fail-on-severity:
    description: A finding this grave, or graver, fails.
  baseline:
    description: A snapshot file, or trace:NAME, that the tool calls must match.
  fail-on:
    description: Which differences from the baseline fail, with commas between them.
  ignore:
    description: Paths to leave out of that comparison, one on each line.
  version:
    description: The release to judge, in place of a trace.
  since:
    description: The start of the period to judge, as a time or an age such as 1h.
  until:
    description: Its end.
  baseline-version:
    description: The release to compare with.
  baseline-since:
    description: The start of the period to compare with.
  baseline-until:
    description: Its end.
  metadata:
    description: KEY=VALUE that the steps of both sides must have, one on each line.
  min-traces:
    description: The fewest traces on each side. The default is 20.
  max-findings-rise:
    description: The most that the percentage of traces with findings may rise, in points.
  max-failures-rise:
    description: The same for the percentage of calls that failed.
  max-cost-rise-pct:
    description: The most that the cost per trace may rise, as a percentage.
  max-latency-rise-pct:
    description: The same for the time in model calls per trace.
  fail-on-new-problems:
    description: A new problem this grave, or graver, fails.
  project:
    description: The project, for the owner's key.
  working-directory:
    description: Where ctxtrail is installed, if it is not on PATH.
    default: .

outputs:
  passed:
    description: true if every rule passed, and otherwise false.
    value: ${{ steps.check.outputs.passed }}
  exit-code:
    description: 0 for a pass, 1 for a violation or a failure, and 2 for wrong inputs.
    value: ${{ steps.check.outputs.exit-code }}
  report:
    description: What the command printed. It can quote captured text.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/check.sh"
      env:
        INPUT_URL: ${{ inputs.url }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_TRACE: ${{ inputs.trace }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_MAX_CONTEXT: ${{ inputs.max-context }}
        INPUT_MAX_CONTEXT_PCT: ${{ inputs.max-context-pct }}
        INPUT_CONTEXT_WINDOW: ${{ inputs.context-window }}
        INPUT_MAX_GROWTH: ${{ inputs.max-growth }}
        INPUT_MAX_GROWTH_PCT: ${{ inputs.max-growth-pct }}
        INPUT_MAX_COST_USD: ${{ inputs.max-cost-usd }}
        INPUT_REQUIRE_STABLE_PREFIX: ${{ inputs.require-stable-prefix }}
        INPUT_NO_DEAD_SCHEMAS: ${{ inputs.no-dead-schemas }}
        INPUT_NO_TAGGED_EVICTION: ${{ inputs.no-tagged-eviction }}
        INPUT_NO_FINDINGS: ${{ inputs.no-findings }}
        INPUT_FAIL_ON_SEVERITY: ${{ inputs.fail-on-severity }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_UNTIL: ${{ inputs.until }}
        INPUT_BASELINE_VERSION: ${{ inputs.baseline-version }}
        INPUT_BASELINE_SINCE: ${{ inputs.baseline-since }}
        INPUT_BASELINE_UNTIL: ${{ inputs.baseline-until }}
        INPUT_METADATA: ${{ inputs.metadata }}
        INPUT_MIN_TRACES: ${{ inputs.min-traces }}
        INPUT_MAX_FINDINGS_RISE: ${{ inputs.max-findings-rise }}
        INPUT_MAX_FAILURES_RISE: ${{ inputs.max-failures-rise }}
        INPUT_MAX_COST_RISE_PCT: ${{ inputs.max-cost-rise-pct }}
        INPUT_MAX_LATENCY_RISE_PCT: ${{ inputs.max-latency-rise-pct }}
        INPUT_FAIL_ON_NEW_PROBLEMS: ${{ inputs.fail-on-new-problems }}
        INPUT_PROJECT: ${{ inputs.project }}
