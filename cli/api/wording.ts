// The service's messages name its MCP tools and their arguments. Here those are commands and flags.
const FLAGS = [
  "max_context_pct",
  "max_context",
  "max_growth_pct",
  "max_growth",
  "max_cost_usd",
  "context_window",
  "fail_on_severity",
  "fail_on",
  "no_findings",
  "target_tokens",
  "target_utilization",
  "rank_by",
  "retention_days",
];

const PHRASES: [RegExp, string][] = [
  [/Call list_traces/g, "Run list_traces"],
  [/\blist_traces\b/g, "`ctxtrail traces`"],
  [/\bget_(trace|step_context)\b/g, "`ctxtrail show`"],
  [/\bget_token_accounting\b/g, "`ctxtrail tokens`"],
  [/\bsteps_without_cost, which\b/g, "the steps that"],
  [/GET \/v1\/(keys|members|projects)/g, "`ctxtrail $1`"],
  [/\?erase=true/g, "--erase"],
  [/\bGive step_a\b/g, "Name both steps"],
  [/\bGive (capacity|task|until)\b/g, "Give --$1"],
  [/^(since|until|capacity|strategy|role|database)(?= must| is)/g, "--$1"],
  [/\bgroup_by\b/g, "--by"],
  [/\bignore_paths\b/g, "--ignore"],
  [/This page covers/g, "This covers"],
  [/ ?(in_use lists what the recent traces have|gaps says when|The cursor searches on)\./g, ""],
  ...FLAGS.map((name): [RegExp, string] => [new RegExp(`\\b${name}\\b`, "g"), `--${name.replaceAll("_", "-")}`]),
];

/** What a message quotes is the user's own text, and stays. */
export const reword = (message: string): string =>
  message
    .replace(/(?:get_step_context(?:,| with) |(?<=Try ))view "(raw|outline)"/, "`ctxtrail show --$1`")
    .split(/("(?:[^"\\]|\\.)*")/)
    .map((piece, at) => (at % 2 === 1 ? piece : PHRASES.reduce((text, [from, to]) => text.replace(from, to), piece)))
    .join("");
