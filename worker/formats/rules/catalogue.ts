// The rules that providers hold a request to. Each format's rules.ts says which of them its provider has.

export type RuleSubject = "role" | "order" | "content" | "signature" | "tool" | "reference" | "setting";

interface Rule {
  subject: RuleSubject;
  /** What is wrong at the path, as a sentence. */
  fault: string;
  /** Matches the words with which providers refuse it. A request can break a rule and be refused for another reason. */
  wording: RegExp;
}

const TOOL_USE = /tool[_ ]?(use|call|result|output)|function[_ ]?(call|response)|role '?tool/i;

export const RULES = {
  unknown_role: { subject: "role", fault: "A message has a role that this API does not know.", wording: /\brole/i },
  wrong_speaker: {
    subject: "role",
    fault: "A tool call or result is in a message of the wrong role.",
    wording: TOOL_USE,
  },

  no_messages: {
    subject: "order",
    fault: "The request has no message for the model to answer.",
    wording: /at least (one|1)|empty|not specified|required|must start|too short/i,
  },
  opens_without_user: {
    subject: "order",
    fault: "The conversation does not start with the user's turn.",
    wording: /first message|(start|begin) with/i,
  },
  same_role_twice: {
    subject: "order",
    fault: "Two messages in a row have the same role.",
    wording: /alternat|successive|consecutive/i,
  },
  ends_without_input: {
    subject: "order",
    fault: "The conversation ends with the assistant's turn, and this model does not continue one.",
    wording: /prefill|ends? with|ending with|last (message|role|turn)/i,
  },
  system_not_first: {
    subject: "order",
    fault: "A system message is not the first message.",
    wording: /system.{0,40}(beginning|first|start)|role '?system'? after/i,
  },
  user_after_result: {
    subject: "order",
    fault: "A user message follows a tool's result, with no turn of the assistant's between them.",
    wording: /user'? after (role )?'?tool/i,
  },
  results_apart: {
    subject: "order",
    fault: "The results of one turn's calls are in several turns, and must be in one.",
    wording: /number of function response/i,
  },
  call_after_no_input: {
    subject: "order",
    fault: "A turn with a tool call follows neither the user's turn nor a tool's result.",
    wording: /function call turn/i,
  },
  result_not_after_call: {
    subject: "order",
    fault: "A tool call is not followed by its result, before anything else.",
    wording: TOOL_USE,
  },
  call_not_before_result: {
    subject: "order",
    fault: "A tool result answers no open call of the turn before it.",
    wording: TOOL_USE,
  },

  empty_message: {
    subject: "content",
    fault: "A message has no content.",
    wording: /empty|at least one|content.{0,40}(null|required|missing)|must have|got null/i,
  },
  blank_text: {
    subject: "content",
    fault: "A text block is empty, or only white space.",
    wording: /empty|whitespace|blank|text parameter|required oneof/i,
  },
  empty_error: { subject: "content", fault: "A tool result is flagged as an error, and is empty.", wording: /empty/i },
  trailing_space: {
    subject: "content",
    fault: "The assistant's last message, which the model is to continue, ends in white space.",
    wording: /trailing whitespace/i,
  },
  not_text: {
    subject: "content",
    fault: "A value that must be a string or a list of parts is neither.",
    wording: /invalid type|string|expected/i,
  },
  not_object: {
    subject: "content",
    fault: "A call's arguments, or a result, must be a JSON object here, and are not.",
    wording: /dictionary|object|struct\b/i,
  },

  unsigned_reasoning: {
    subject: "signature",
    fault: "A block of reasoning has no signature.",
    wording: /signature/i,
  },
  unsigned_call: {
    subject: "signature",
    fault: "The first call of a turn in the current tool loop has no thought signature.",
    wording: /signature/i,
  },
  reasoning_not_first: {
    subject: "signature",
    fault: "Thinking is on, and the assistant's turn in the current tool loop does not start with its thinking.",
    wording: /(start with|first block|expected).{0,40}thinking/i,
  },
  reasoning_alone: {
    subject: "signature",
    fault: "A reasoning item is not followed by the message or call that it led to.",
    wording: /following item/i,
  },

  tool_name: {
    subject: "tool",
    fault: "A tool's name is empty, too long, or has a character that this API does not allow.",
    wording: /name/i,
  },
  repeated_tool_name: { subject: "tool", fault: "Two tools have the same name.", wording: /unique|duplicate|already/i },
  call_id: {
    subject: "tool",
    fault: "A call's id is missing, too long, or has a character that this API does not allow.",
    wording: /(\b|_|use)id\b.{0,80}(pattern|long|length|required|missing)|missing.{0,80}[._]id\b/i,
  },
  repeated_call_id: { subject: "tool", fault: "Two calls have the same id.", wording: /unique|duplicate/i },
  schema_not_object: {
    subject: "tool",
    fault: "A tool's schema does not have the type `object` at its top, or has a union there.",
    wording: /schema|parameters/i,
  },
  array_without_items: {
    subject: "tool",
    fault: "An array in a tool's schema does not say what its items are.",
    wording: /items/i,
  },
  required_not_defined: {
    subject: "tool",
    fault: "A tool's schema requires a property that it does not define.",
    wording: /required/i,
  },
  schema_not_strict: {
    subject: "tool",
    fault: "A strict tool has an object that allows other properties, or does not require all of its own.",
    wording: /additionalProperties|required/i,
  },
  schema_keyword: {
    subject: "tool",
    fault: "A tool's schema uses a part of JSON Schema that this API does not have.",
    wording: /unknown name|not repeating|schema/i,
  },
  tools_not_declared: {
    subject: "tool",
    fault: "The history has tool calls, and the request declares no tools.",
    wording: /toolConfig|must define `?tools|without `?tools=/i,
  },
  chosen_tool_missing: {
    subject: "tool",
    fault: "The request forces a tool that it does not offer.",
    wording: /tool_?choice|not found|allowed_?function/i,
  },

  not_a_response_id: {
    subject: "reference",
    fault: "The id that names an earlier response is not one that this provider gives out.",
    wording: /previous_(message|response)|previous (message|response)/i,
  },
  item_not_stored: {
    subject: "reference",
    fault: "An item is sent by its id alone, though the request has the provider store nothing.",
    wording: /not found|not persisted/i,
  },

  too_many_markers: {
    subject: "setting",
    fault: "The request has more than four cache markers.",
    wording: /cache/i,
  },
  thinking_budget: {
    subject: "setting",
    fault: "The thinking budget is under 1,024 tokens, or is not less than the output limit.",
    wording: /budget/i,
  },
  setup_in_thread: {
    subject: "setting",
    fault: "A request that continues a thread sends the system prompt or the tools, which the thread holds.",
    wording: /thread/i,
  },
} satisfies Record<string, Rule>;

export type RuleName = keyof typeof RULES;

export interface BrokenRule {
  rule: RuleName;
  /** Where in the body, such as `messages[2].role`. It holds no name that the request's author chose. */
  path: string;
}

/** The rule as broken at `path`, if `isBroken`. */
export const brokenIf = (isBroken: boolean, rule: RuleName, path: string): BrokenRule[] =>
  isBroken ? [{ rule, path }] : [];
