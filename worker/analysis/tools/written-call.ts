// Finds a tool call that a model wrote in its text, in the forms that chat templates teach.
import { around, isFenced, type Spot, spotsOf } from "../text/mentions.ts";

/** The tokens with which Hermes, Qwen, Llama, Claude, Mistral, DeepSeek, Kimi, gpt-oss, Gemini and Gemma open a call. */
const CALL_MARKUP =
  /<tool_call>|<function[= ]|<(?:\w{1,12}:)?invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call▁begin｜>|<\|tool_call_begin\|>|\bto=functions\.|<start_function_call>|(?:```|^)tool_(?:code|call)\b|\[(?:Tool call|Calling|Called)\b/gm;
/** A field that names a tool, in JSON or as Python prints it. It is a call if a field of arguments is near. */
const NAME_FIELD = /["'](?:\w{0,10}name|tool|function|action)["']:\s{0,4}["'][\w.-]{1,64}["']/g;
const ARGUMENTS_FIELD = /["'](?:arguments|parameters|args|\w{0,10}input)["']:(?!\s*\{\s*["']type["']:\s*["']object)/;
const ARGUMENTS_REACH = 400;
/** `name(city="Oslo")`, `name{"city": …}`, `<name><city>` or ReAct's `Action: name`, at the start of a line. */
const LINE_CALL =
  /^[ \t]{0,8}(?:\[|Action: |functions\.|default_api\.)?(?:[\w-]{2,64}(?:\((?=\w{1,40} ?=|["'{)\d])| ?\{")|<[\w-]{2,64}>(?=\s{0,20}<\w))|^Action: [\w-]{2,64}(?=\s{1,4}Action Input:)/gm;
const NAME = /[A-Za-z_][\w-]{1,63}/g;
const NAME_REACH = 120;
const SHOWS_EXAMPLE = /\b(example|e\.g|for instance|looks? like|syntax|format|usage)\b/i;
/** These introduce an example too, but only in the sentence that leads up to it. */
const SUPPOSES = /\b(would|could|you can|plan|is (called|invoked))\b[^.!?]*$/i;
/** Words beside a code block, beyond this many characters, make it part of an explanation. */
const LONGEST_LEAD = 160;

export interface WrittenCall {
  tool: string;
  at: number;
  /** Whether the model went on in prose, as though the call had been run. */
  goesOn: boolean;
  /** Whether it has the tokens of a chat template, which nobody writes to recount or to explain a call. */
  isMarkup: boolean;
}

function isShown(spot: Spot, isMarkup: boolean): boolean {
  const { text, at, lineBefore } = spot;
  const isInline = lineBefore.split("`").length % 2 === 0;
  const lead = text.slice(Math.max(0, at - LONGEST_LEAD), at);
  const isExplained =
    isFenced(spot) && (at > LONGEST_LEAD || /```(py|js(?!on)|ts|type|java|go)/.test(around(spot, LONGEST_LEAD)));
  return isInline || isExplained || SHOWS_EXAMPLE.test(lead) || (!isMarkup && SUPPOSES.test(lead));
}

/** A sentence of five words or more, after the last thing that can close a call. */
function endsInProse(text: string): boolean {
  const end = Math.max(...[")", "}", ">", "`", "]"].map((closer) => text.lastIndexOf(closer)));
  return (
    text
      .slice(end + 1)
      .trim()
      .split(/\s+/, 5).length === 5
  );
}

export function findWrittenCall(text: string, isTool: (name: string) => boolean): WrittenCall | undefined {
  // A model that ends by asking whether to go ahead has only proposed its calls.
  const isProposal = /[?？]\s*$/.test(text);
  for (const pattern of isProposal ? [CALL_MARKUP] : [CALL_MARKUP, NAME_FIELD, LINE_CALL]) {
    for (const spot of spotsOf(text, pattern)) {
      const { at, found } = spot;
      if (pattern === NAME_FIELD && !ARGUMENTS_FIELD.test(around(spot, ARGUMENTS_REACH))) continue;
      const isMarkup = pattern === CALL_MARKUP;
      const named = isMarkup ? text.slice(at + found.length, at + found.length + NAME_REACH) : found;
      const tool = named.match(NAME)?.find(isTool);
      if (tool !== undefined && !isShown(spot, isMarkup)) return { tool, at, goesOn: endsInProse(text), isMarkup };
    }
  }
  return undefined;
}
