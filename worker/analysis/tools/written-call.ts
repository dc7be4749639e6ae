// Finds a tool call that a model wrote in its text, in the forms that chat templates teach.
import { around, isFenced, type Spot, spotsOf } from "../text/mentions.ts";

/** The tokens with which Hermes, Qwen, Llama, Claude, Mistral, DeepSeek, Kimi, gpt-oss and Gemini open a call. */
const CALL_MARKUP =
  /<tool_call>|<function[= ]|<(?:\w{1,12}:)?invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call▁begin｜>|<\|tool_call_begin\|>|\bto=functions\.|```tool_(?:code|call)|\[(?:Tool call|Calling tool):/g;
const JSON_CALL =
  /"(?:name|tool|tool_name|function|action)":\s{0,4}"[\w.-]{1,64}",\s{0,20}"(?:arguments|parameters|args|input|action_input|tool_input)":/g;
/** `name(city="Oslo")`, `name{"city": …}` or `<name><city>`, at the start of a line. */
const LINE_CALL =
  /^[ \t]{0,8}(?:\[|Action: |functions\.|default_api\.)?(?:[\w-]{2,64}(?:\((?=\w{1,40} ?=|["'{)\d])| ?\{")|<[\w-]{2,64}>(?=\s{0,20}<\w))/gm;
const NAME = /[A-Za-z_][\w-]{1,63}/g;
const NAME_REACH = 120;
const SHOWS_EXAMPLE = /\b(example|e\.g|for instance|would|could|you can|looks? like|syntax|format|usage)\b/i;
/** Words beside a code block, beyond this many characters, make it part of an explanation. */
const LONGEST_LEAD = 160;

export interface WrittenCall {
  tool: string;
  at: number;
  /** Whether the model went on in prose, as though the call had been run. */
  goesOn: boolean;
}

function isShown(spot: Spot): boolean {
  const { text, at, lineBefore } = spot;
  const isInline = lineBefore.split("`").length % 2 === 0;
  const lead = text.slice(Math.max(0, at - LONGEST_LEAD), at);
  const isExplained =
    isFenced(spot) && (at > LONGEST_LEAD || /```(py|js(?!on)|ts|type|java|go)/.test(around(spot, LONGEST_LEAD)));
  return isInline || isExplained || SHOWS_EXAMPLE.test(lead);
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
  for (const pattern of [CALL_MARKUP, JSON_CALL, LINE_CALL]) {
    for (const spot of spotsOf(text, pattern)) {
      const { at, found } = spot;
      const named = pattern === CALL_MARKUP ? text.slice(at + found.length, at + found.length + NAME_REACH) : found;
      const tool = named.match(NAME)?.find(isTool);
      if (tool !== undefined && !isShown(spot)) return { tool, at, goesOn: endsInProse(text) };
    }
  }
  return undefined;
}
