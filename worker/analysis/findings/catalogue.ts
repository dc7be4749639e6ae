// Every type of finding, its causes, and all that the rest of the code needs to know about each.
// A detector names only a cause. To add one, enter it here: nothing else lists types or causes.
import { phrase, tool, withNextStep, type Words } from "../../phrase.ts";
import { type FindingPlace, type NextCall, showCache, showEvidence, showTokens, showToolError } from "./next-calls.ts";

interface Traits {
  /**
   * Orders findings for a reader, added to 3, 2 or 1 for the severity. Wrong content outranks a failure that the agent
   * can see for itself, and both outrank cost.
   */
  rank: number;
  /** Whether the fault stays in the context of the steps that go on from it. If not, it is a fault of one call. */
  persists: boolean;
  /** The query that shows a reader more. */
  nextCall: (place: FindingPlace) => NextCall;
  /** Set if it is seen by comparing a step with its parent. It then says nothing about a side call. */
  comparesWithParent?: true;
  /** Set if the context lost something that it had, and that a later step can bring back. */
  losesContent?: true;
  /** Set if the model lacks content or has the wrong one. The step's continuity then follows the severity. */
  breaksContinuity?: true;
  /** Makes one finding for each tool or tag that it concerns. */
  separateBy?: "tool" | "tag";
  /** Set if it is advice about a whole run. It is always `info`, marks no step, and fails a check that names it. */
  isAdvice?: true;
}

interface CauseEntry extends Partial<Traits> {
  remedy: Words;
}

/** A cause has the traits of its type, unless it sets its own. */
interface TypeEntry extends Traits {
  causes: Record<string, CauseEntry>;
}

const CATALOGUE = {
  truncation: {
    rank: 0.5,
    persists: true,
    nextCall: showEvidence,
    breaksContinuity: true,
    causes: {
      cut_on_entry: {
        remedy:
          "Raise the limit that cuts this tool's output, or have the tool page or filter it and say so in its result.",
        separateBy: "tool",
      },
      announced_cut: {
        remedy:
          "If the model needs the rest, raise the limit or have the tool filter its output. Record the tool's calls to see what was cut.",
        separateBy: "tool",
      },
      cut_by_server: {
        remedy: "Raise the server's context length, such as Ollama's num_ctx, or send less.",
        persists: false,
        nextCall: showTokens,
      },
      cut_later: {
        remedy:
          "If the model still needs this content, exempt it from trimming or give the model a way to fetch it again.",
        comparesWithParent: true,
        losesContent: true,
      },
    },
  },
  tool_result_mismatch: {
    rank: 0.5,
    persists: true,
    nextCall: showEvidence,
    breaksContinuity: true,
    causes: {
      swapped: {
        remedy:
          "Match each result to its call by id, not by position or order of completion, and check any result cache.",
      },
      altered: {
        remedy: "Check the code between the tool's return and the message that carries it, and any result cache.",
        separateBy: "tool",
      },
    },
  },
  dropped_message: {
    rank: 0.5,
    persists: true,
    nextCall: showEvidence,
    comparesWithParent: true,
    losesContent: true,
    breaksContinuity: true,
    causes: {
      lost_instructions: {
        remedy: "Send the system prompt with every call, and keep it out of the history that is trimmed.",
      },
      lost_history: {
        remedy: "If the model still needs these turns, keep them out of what is trimmed, or summarise them.",
      },
      lost_task: {
        remedy:
          "Keep the user's first message out of the history that is trimmed, or put the task into the system prompt.",
      },
      summary_lost_task: {
        remedy:
          "Keep the user's first message beside the summary, or have the summary start with the task and the user's rules. Keep the old history if summarising fails.",
      },
      summariser_lacked_task: {
        remedy: "Give the summariser the whole history, or at least its first user message: its own input was trimmed.",
      },
      lost_at_handoff: {
        remedy: "Let the handoff's filter pass the user's messages, or state the task in the handoff.",
      },
      filtered_at_handoff: { remedy: "If the next agent needs these turns, let the handoff's filter pass them." },
      history_reset: {
        remedy:
          "Check that the history is saved before the handler ends, and loaded under the same id. If this is a new conversation, give it a trace of its own.",
      },
      reply_not_saved: {
        remedy:
          "Append each reply to the history, also when it is streamed, and wait for that write before the handler ends.",
      },
      lost_reasoning: {
        remedy:
          "Send the reply's blocks back exactly as they came, with their reasoning and signatures, until the tool loop ends.",
      },
      overwritten_turn: {
        remedy: "Handle one message of a conversation at a time, or append turns instead of saving the whole history.",
      },
      retrieval_not_sent: {
        remedy: "Check that the prompt is built from the variable that holds the retrieved text.",
        comparesWithParent: undefined,
        losesContent: undefined,
        separateBy: "tool",
      },
      part_not_sent: {
        remedy:
          "Pass on every part of an MCP result: pictures as image parts, and its structured content where the text does not repeat it.",
        comparesWithParent: undefined,
        losesContent: undefined,
        separateBy: "tool",
      },
      cleared_by_provider: {
        remedy:
          "If the model still needs these results, raise the trigger of context editing, or exclude the tool from it.",
        comparesWithParent: undefined,
      },
      truncated_by_provider: {
        remedy:
          "Trim or summarise the history yourself, so that you choose what goes. The oldest turn is often the task.",
        comparesWithParent: undefined,
      },
      result_not_sent: {
        remedy: "Append every call and its result to the history that the next request is built from.",
      },
      compacted: {
        remedy: "Check that the summary keeps the task, its constraints and the facts that later steps need.",
      },
    },
  },
  orphaned_tool_call: {
    rank: 0.6,
    persists: false,
    nextCall: showEvidence,
    causes: {
      unanswered_call: {
        remedy: "Send a result for every call, an error included, and trim a call and its result together.",
      },
      unasked_result: {
        remedy: "Keep the message that made the call, with the same id, and trim a call and its result together.",
      },
    },
  },
  budget_overflow: {
    rank: 0.25,
    persists: false,
    nextCall: showEvidence,
    causes: {
      output_limit: {
        remedy: "Raise the output token limit, ask for a shorter answer, or continue the reply in another call.",
      },
      input_limit: {
        remedy: "Trim or summarise the context before the call, or use a model with a larger context window.",
        nextCall: showTokens,
      },
    },
  },
  cache_break: {
    rank: -1,
    persists: false,
    nextCall: showCache,
    comparesWithParent: true,
    causes: {
      model_changed: {
        remedy: "Keep one model for a conversation, and give work for another to a sub-agent with a short context.",
      },
      tool_order: { remedy: "Sort the tools, so that every call lists them in the same order." },
      tools_changed: { remedy: "Send the same tool schemas in every call, and narrow the choice with tool_choice." },
      system_stamped: {
        remedy: "Move what changes, such as the time, from the system prompt into the newest message.",
      },
      system_changed: {
        remedy:
          "An edit that was meant costs this once. If this text changes often, put it after the history, or change it between conversations.",
      },
      history_unmarked: {
        remedy: "Put a cache marker on the last message of each request too, so that it moves along with the history.",
        nextCall: showTokens,
      },
      setting_changed: { remedy: "Keep this parameter the same through a conversation." },
      history_changed: { remedy: "Only append to the history, or rewrite it rarely and in large steps." },
    },
  },
  tagged_eviction: {
    rank: 0.6,
    persists: true,
    nextCall: showEvidence,
    comparesWithParent: true,
    losesContent: true,
    breaksContinuity: true,
    causes: {
      evicted: { remedy: "Exempt this content from trimming, or put it back into each request.", separateBy: "tag" },
    },
  },
  model_error: {
    rank: 0,
    persists: false,
    nextCall: showEvidence,
    causes: {
      rate_limited: { remedy: "Retry with backoff, honouring Retry-After, and check the account's quota." },
      provider_fault: { remedy: "Retry with backoff, or fall back to another model." },
      rejected: { remedy: "Correct what the provider's message names. Sending the same request again will not help." },
      connection_lost: { remedy: "Retry the call, and check the timeouts of the client, the host and any proxy." },
      aborted: { remedy: "If nobody meant to stop it, raise the client's timeout." },
      empty_reply: {
        remedy: "Do not take an empty reply for the end of the work: retry it, or ask the model to go on.",
      },
      refused: { remedy: "Read the request for what set the refusal off, and handle a refusal in the agent." },
    },
  },
  tool_error: {
    rank: 0,
    persists: true,
    nextCall: showToolError,
    causes: {
      tool_failed: {
        remedy: "Fix the tool or its arguments, and give the model an error that says what to do next.",
        separateBy: "tool",
      },
    },
  },
  repeated_tool_call: {
    rank: 0,
    persists: true,
    nextCall: showEvidence,
    causes: {
      endless_polling: { remedy: "Have the tool wait until the job ends or a time has passed, and limit the tries." },
      agents_loop: { remedy: "Give the agents a way to end their exchange, and limit its turns." },
      loop: {
        remedy: "Make the result say what to do next, and stop the agent when a call repeats with the same result.",
      },
    },
  },
  context_pressure: {
    rank: -0.75,
    persists: false,
    nextCall: showTokens,
    causes: {
      nearly_full: {
        remedy: withNextStep(
          "Summarise or drop old tool results before the window fills.",
          phrase`${tool("get_token_accounting")} shows what is largest.`,
        ),
      },
    },
  },
  dead_tool_schema: {
    rank: 0,
    persists: true,
    nextCall: showEvidence,
    isAdvice: true,
    causes: {
      never_called: { remedy: "If other runs do not call them either, remove them or load them on demand." },
    },
  },
  altered_message: {
    rank: 0.4,
    persists: true,
    nextCall: showEvidence,
    comparesWithParent: true,
    breaksContinuity: true,
    causes: {
      altered_reply: {
        remedy: "Store each reply as the model gave it, in the assistant's role. Add names and times only for display.",
      },
      altered_arguments: {
        remedy: "Store a call's arguments as the model gave them, and give the tool a copy to change.",
        separateBy: "tool",
      },
    },
  },
  duplicated_content: {
    rank: 0.2,
    persists: true,
    nextCall: showEvidence,
    causes: {
      doubled_turn: {
        remedy:
          "Append each message to the history in one place only: the framework may do it too, and so may a retry.",
      },
      doubled_instructions: {
        remedy: "Build the system prompt anew for each request, and keep it out of the stored history.",
      },
      accumulated_block: { remedy: "Add this block to the request only, and not to the stored history." },
      resent_held_history: {
        remedy: "When the provider holds the history, send only what is new. Or send it all, and no id.",
      },
    },
  },
  misplaced_message: {
    rank: 0.6,
    persists: true,
    nextCall: showEvidence,
    comparesWithParent: true,
    breaksContinuity: true,
    causes: {
      out_of_order: {
        remedy: "Read the history oldest first, by a sequence number. If you fetch the newest few, reverse them.",
      },
      foreign_history: {
        remedy:
          "Check the key that the history is stored under, and any state that requests share. Another user's messages may have been shown.",
        losesContent: true,
      },
    },
  },
  invalid_request: {
    rank: 0.6,
    persists: false,
    nextCall: showEvidence,
    causes: {
      invalid_role: { remedy: "Translate each stored role into one of this API's when the request is built." },
      invalid_order: {
        remedy:
          "Keep each call with its results, start with the user's turn, and join neighbouring messages of one role.",
      },
      invalid_content: {
        remedy:
          "Leave out empty messages and blocks, or give them real text, and send each value in the type that the API takes.",
      },
      invalid_signature: {
        remedy:
          "Send reasoning back exactly as it came, in its place and with its signature. Leave out another model's.",
      },
      invalid_tool: {
        remedy:
          "Convert tools and call ids to what this provider takes, also those that come from MCP servers or other models.",
      },
      invalid_reference: {
        remedy: "Keep an id only from a response that succeeded and was stored. Without one, send the content itself.",
      },
      invalid_setting: { remedy: "Correct this setting. Sending the same request again will not help." },
      refused_field: { remedy: "Correct or remove this field, as the provider's message says." },
    },
  },
  malformed_content: {
    rank: 0.5,
    persists: true,
    nextCall: showEvidence,
    causes: {
      stringified_value: {
        remedy: "Where this text is built, await the value, check that it is there, and serialise an object as JSON.",
      },
      unrendered_variable: {
        remedy: "Render the template before it is sent, check the variable's name, and make a missing one an error.",
      },
      over_escaped: { remedy: "Serialise once, at the last layer, and pass on as it is what is text already." },
      escaped_characters: { remedy: "Serialise without escaping: in Python, give json.dumps ensure_ascii=False." },
      file_as_text: { remedy: "Send the file as an image or document part, or leave its data out of the text." },
      lost_picture: {
        remedy: "Send the picture as an image part. If a tool's result cannot hold one, add it in a user message.",
      },
      masked_error: {
        remedy: "Tell the model that the call failed: send the error's message, with the format's error flag.",
        separateBy: "tool",
      },
      emptied_schema: {
        remedy:
          "Check the conversion of the tool's schema to JSON Schema, and the version of the library that does it.",
        separateBy: "tool",
      },
    },
  },
  unrun_tool_call: {
    rank: 0.4,
    persists: true,
    nextCall: showEvidence,
    causes: {
      call_dropped: {
        remedy: "Run every call of a reply, and append each with its result, or with the reason why it was not run.",
        comparesWithParent: true,
      },
      call_as_text: {
        remedy:
          "Use a model and a server that parse tool calls, or parse this form and run it. Keep calls as calls in the history, or the model copies the text.",
      },
      tool_not_offered: {
        remedy:
          "Offer every tool that the prompt or the history names, and answer an unknown one with the list of tools.",
      },
      call_abandoned: {
        remedy: "Let the sub-agent's loop go on while its reply has calls, and tell its caller if it stops at a limit.",
      },
    },
  },
  forced_tool_call: {
    rank: 0.1,
    persists: false,
    nextCall: showEvidence,
    causes: {
      still_forced: {
        remedy:
          "Force the tool for the first call only, and then let the model choose. Or offer a tool that ends the work.",
      },
    },
  },
} satisfies Record<string, TypeEntry>;

export type FindingType = keyof typeof CATALOGUE;
export type Cause = { [Type in FindingType]: keyof (typeof CATALOGUE)[Type]["causes"] }[FindingType];

export const FINDING_TYPES = Object.keys(CATALOGUE) as [FindingType, ...FindingType[]];

export interface CauseTraits extends Traits {
  type: FindingType;
  remedy: Words;
}

const TRAITS_BY_CAUSE = new Map<string, CauseTraits>();
for (const type of FINDING_TYPES) {
  const { causes, ...traits }: TypeEntry = CATALOGUE[type];
  for (const [cause, entry] of Object.entries(causes)) TRAITS_BY_CAUSE.set(cause, { type, ...traits, ...entry });
}

export const traitsOf = (cause: Cause): CauseTraits => TRAITS_BY_CAUSE.get(cause)!;

/** The types that have a cause which is seen only by comparing a step with its parent. */
export function typesComparedWithParent(): FindingType[] {
  const causes = [...TRAITS_BY_CAUSE.values()].filter(({ comparesWithParent }) => comparesWithParent);
  return [...new Set(causes.map(({ type }) => type))];
}
