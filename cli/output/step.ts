// What the model saw at one step, and what it answered.
import { duration, money, percent, plural, whole } from "../../worker/numbers.ts";
import type { Choice, StepContent } from "../content/read-content.ts";
import { inert } from "../terminal.ts";
import { passageLines, valueLines } from "./blocks.ts";
import { bold, dim, facts, hanging, indented, type Lines, paint, table } from "./layout.ts";
import type { Shown } from "./present.ts";
import { asText, pairs } from "./values.ts";

type StepContext = Shown<"get_step_context">;

/** A parameter that is longer than this gets a section of its own. */
const SHORT_PARAMETER = 60;

const section = (title: string, about: string, lines: string[]): Lines => [
  "",
  `${paint(["bold", "cyan"], inert(title))} ${dim(about)}`.trim(),
  indented(lines),
];

function inputSize(tokens: number | null | undefined, window: number | undefined): string {
  if (tokens == null) return "no usage reported";
  const share = window ? ` (${percent(tokens / window)} of the window)` : "";
  return `${plural(tokens, "token")} in${share}`;
}

function heading(step: StepContext): Lines {
  const { model, token_counts: tokens, context_window: window, cost_usd: cost, ...call } = step.model_call ?? {};
  return [
    facts(
      bold(`${step.trace_id} step ${step.step_index}`),
      step.agent_name,
      model ?? undefined,
      step.continues_step !== undefined && `continues step ${step.continues_step}`,
      step.fidelity !== "wire" && step.fidelity,
    ),
    facts(
      inputSize(tokens?.prompt_tokens, window),
      Boolean(tokens?.cache_read_tokens) && `${whole(tokens?.cache_read_tokens)} cached`,
      tokens?.completion_tokens != null && `${whole(tokens.billed_output_tokens ?? tokens.completion_tokens)} out`,
      cost != null && money(cost),
      call.latency_ms !== undefined && duration(call.latency_ms),
      step.state !== "ok" && paint("red", `${step.state?.replace("_", " ")} ${call.status ?? ""}`.trim()),
    ),
    call.error && hanging("", paint("red", call.error)),
  ];
}

function parameters(params: Record<string, unknown>, prompts: StepContent["prompts"]): Lines {
  const short: Record<string, unknown> = Object.create(null);
  const sections: Lines[] = [];
  for (const [name, value] of Object.entries(params)) {
    const prompt = prompts.find((each) => each.name === name);
    if (prompt) sections.push(section(name, "", passageLines(prompt)));
    else if (asText(value).length > SHORT_PARAMETER) sections.push(section(name, "", valueLines(value)));
    else short[name] = value;
  }
  return [Object.keys(short).length > 0 && dim(hanging("", pairs(short))), sections];
}

/** A response with no blocks, such as an error, is shown as it came. */
function responseLines(response: unknown, choices: Choice[]): string[] {
  if (choices.length === 0) return valueLines(response);
  const hasSeveral = choices.some(({ number = 0 }) => number > 0);
  if (!hasSeveral) return choices.flatMap(passageLines);
  return choices.flatMap((choice) => [`choice ${choice.number}:`, ...indented(passageLines(choice))]);
}

const toolOutput = (title: string, output: unknown): Lines => [
  "",
  paint("yellow", inert(title)),
  indented(asText(output).split("\n")),
];

/** The results that reached the model cut or changed. One that arrived whole is among the messages already. */
const alteredResults = ({ tool_calls: calls = [] }: StepContext): Lines =>
  calls
    .filter(({ phase, comparison }) => phase === "received" && (comparison === "cut" || comparison === "different"))
    .map(({ tool_name: name = "The tool", comparison, inserted_path: path, result_as_returned: result }) => {
      const held = comparison === "cut" ? "only part" : "something else";
      return toolOutput(`${name} returned this, and ${path} holds ${held}:`, result);
    });

const WHEREABOUTS: Record<string, string> = {
  not_inserted: ", and no request holds it",
  unknown: ", and it may be in a request that was lost or could not be read",
};

/** No message shows these: what a tool threw, and a result that no request took. */
const lostResults = ({ tool_calls: calls = [] }: StepContext): Lines =>
  calls.map(({ tool_name: name = "The tool", phase, comparison, error, result_as_returned: result }) => {
    const whereabouts = WHEREABOUTS[comparison];
    if (!whereabouts && (phase !== "received" || error == null)) return false;
    const verb = error == null ? "returned" : "threw";
    return toolOutput(`${name} ${verb} this${whereabouts ?? ""}:`, error ?? result);
  });

export const renderOutline = (step: StepContext): Lines => [
  heading(step),
  "",
  table(step.blocks ?? [], [
    { title: "path", cell: (block) => block.path },
    { title: "label", cell: (block) => block.label },
    { title: "tool", cell: (block) => block.tool },
    { title: "~tokens", cell: (block) => whole(block.estimated_tokens), right: true },
    { title: "cache", cell: (block) => (block.cache_marker ? "marker" : "") },
    { title: "text", cell: (block) => block.preview },
  ]),
];

export function renderStep(step: StepContext, { prompts, messages, choices }: StepContent): Lines {
  const { params = {}, response, stop_reason: stopReason = "" } = step.model_call ?? {};
  return [
    heading(step),
    parameters(params, prompts),
    messages.map((message, index) => section(message.role, `message ${index}`, passageLines(message))),
    response != null && section("response", stopReason, responseLines(response, choices)),
    alteredResults(step),
    lostResults(step),
  ];
}
