// What the model saw at one step, and what it answered.
import { duration, money, percent, plural, whole } from "../../worker/numbers.ts";
import type { StepContext } from "../api/results.ts";
import { inert } from "../terminal.ts";
import { bold, dim, facts, hanging, type Lines, paint, table } from "./layout.ts";
import { messageLines, replyLines, roleOf } from "./messages.ts";
import { asText, pairs } from "./values.ts";

/** Parameters that are prompts, in one provider's format or another's. */
const PROMPTS = ["system", "instructions", "systemInstruction", "system_instruction"];

const section = (title: string, about: string, lines: string[]): Lines => [
  "",
  `${paint(["bold", "cyan"], title)} ${dim(about)}`.trim(),
  lines.map((line) => `  ${line}`),
];

function heading(step: StepContext): Lines {
  const { model, token_counts: tokens, context_window: window, cost_usd: cost, ...call } = step.model_call ?? {};
  const sent = tokens?.prompt_tokens;
  return [
    facts(
      bold(`${step.trace_id} step ${step.step_index}`),
      step.agent_name,
      model ?? undefined,
      step.continues_step !== undefined && `continues step ${step.continues_step}`,
      step.fidelity !== "wire" && step.fidelity,
    ),
    facts(
      sent == null
        ? "no usage reported"
        : `${plural(sent, "token")} in${window ? ` (${percent(sent / window)} of the window)` : ""}`,
      Boolean(tokens?.cache_read_tokens) && `${whole(tokens?.cache_read_tokens)} cached`,
      tokens?.completion_tokens != null && `${whole(tokens.completion_tokens)} out`,
      cost != null && money(cost),
      call.latency_ms !== undefined && duration(call.latency_ms),
      step.state !== "ok" && paint("red", `${step.state?.replace("_", " ")} ${call.status ?? ""}`.trim()),
    ),
    call.error && hanging("", paint("red", call.error)),
  ];
}

function parameters(params: Record<string, unknown>): Lines {
  const isLong = ([name, value]: [string, unknown]): boolean => PROMPTS.includes(name) || asText(value).length > 60;
  const entries = Object.entries(params);
  const short = entries.filter((entry) => !isLong(entry));
  return [
    short.length > 0 && dim(hanging("", pairs(Object.fromEntries(short)))),
    entries
      .filter(isLong)
      .map(([name, value]) =>
        section(name, "", PROMPTS.includes(name) ? messageLines(value) : [value].flat().map(asText)),
      ),
  ];
}

/** A result that arrived whole is among the messages already. */
const alteredResults = ({ tool_calls: calls = [] }: StepContext): Lines =>
  calls
    .filter(({ phase, comparison }) => phase === "received" && (comparison === "cut" || comparison === "different"))
    .map(({ tool_name: name = "The tool", comparison, inserted_path: path, result_as_returned: result }) => [
      "",
      paint(
        "yellow",
        `${name} returned this, and ${path} holds ${comparison === "cut" ? "only part" : "something else"}:`,
      ),
      asText(result)
        .split("\n")
        .map((line) => `  ${line}`),
    ]);

/** No message shows these: what a tool threw, and a result that no request took. */
const lostResults = ({ tool_calls: calls = [] }: StepContext): Lines =>
  calls.map(({ tool_name: name = "The tool", phase, comparison, error, result_as_returned: result }) => {
    const isLost = comparison === "not_inserted";
    if (!isLost && (phase !== "received" || error == null)) return false;
    const lines = asText(error ?? result).split("\n");
    return [
      "",
      paint(
        "yellow",
        `${inert(name)} ${error == null ? "returned" : "threw"} this${isLost ? ", and no request holds it" : ""}:`,
      ),
      lines.map((line) => `  ${line}`),
    ];
  });

export function renderStep(step: StepContext): Lines {
  const { params = {}, messages = [], response, stop_reason: stop = "" } = step.model_call ?? {};
  if (step.blocks) {
    const blocks = table(step.blocks, [
      { title: "path", cell: (block) => block.path },
      { title: "label", cell: (block) => block.label },
      { title: "tool", cell: (block) => block.tool },
      { title: "~tokens", cell: (block) => whole(block.estimated_tokens), right: true },
      { title: "cache", cell: (block) => (block.cache_marker ? "marker" : "") },
      { title: "text", cell: (block) => block.preview },
    ]);
    return [heading(step), "", blocks];
  }
  return [
    heading(step),
    parameters(params),
    messages.map((message, at) => section(roleOf(message), `message ${at}`, messageLines(message))),
    response != null && section("response", stop, replyLines(response)),
    alteredResults(step),
    lostResults(step),
  ];
}
