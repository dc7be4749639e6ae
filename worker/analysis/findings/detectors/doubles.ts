// Content that the model is given more than once, and is paid for each time.
import { plural } from "../../../numbers.ts";
import { byteLength, clip } from "../../../text.ts";
import type { Account } from "../../account/account.ts";
import { type Arrival, isOutput } from "../../account/arrivals.ts";
import { type Context, type ContextBlock, heldHistoryOf, isInstruction, sumBytes } from "../../context/context.ts";
import { commandBefore } from "../../context/program-text.ts";
import { assistantTurns, inputTurns, isAssistant, isTelling, isUserText } from "../../context/turns.ts";
import type { Task } from "../../harm/task.ts";
import type { Parent } from "../../lineage/parent.ts";
import { extendsHeldHistory, extendsRequest } from "../../lineage/relation.ts";
import { commonSuffix } from "../../text/similarity.ts";
import type { Cause } from "../catalogue.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Severity } from "../severity.ts";
import type { Detector } from "../step-facts.ts";

/** Shorter instructions and messages can be the same by chance, or on purpose. */
const SHORTEST_INSTRUCTION = 40;
const SHORTEST_MESSAGE = 8;
/** A shorter block that comes with every message is a reminder, and costs little. */
const SHORTEST_ATTACHMENT = 200;

/** A block that says it is a memory is meant to be there once, however short. */
const MEMORY_TAG = /^\s*<[\w-]{0,30}(memor(y|ies)|user[_-](context|profile)|preferences)[\w-]{0,30}>/i;

const isAttachment = (text: string): boolean =>
  byteLength(text) >= (MEMORY_TAG.test(text) ? 2 * SHORTEST_INSTRUCTION : SHORTEST_ATTACHMENT);

/** Text that is there twice: the copies past the first, and what they take up. */
interface Copies {
  first: ContextBlock;
  text: string;
  count: number;
  bytes: number;
}

const copiesOf = (blocks: ContextBlock[]): Copies | undefined =>
  blocks[0] && { first: blocks[0], text: blocks[0].text, count: blocks.length, bytes: sumBytes(blocks) };

/** The blocks whose content an earlier one of them has. */
function repeatsIn(blocks: ContextBlock[], identity = (block: ContextBlock): string => block.key): ContextBlock[] {
  return [...Map.groupBy(blocks, identity).values()].flatMap((same) => same.slice(1));
}

const hashOf = ({ key }: ContextBlock): string => key.slice(key.lastIndexOf(" "));

/** The system prompt again, in a block of its own. Some programs repeat it as a user's message. */
function doubledPrompt({ blocks }: Context): Copies | undefined {
  const prompt = blocks.find(isInstruction);
  if (!prompt || prompt.bytes < SHORTEST_INSTRUCTION) return undefined;
  const question = blocks.findLast(isUserText);
  const isCopy = (block: ContextBlock): boolean =>
    block !== prompt &&
    block !== question &&
    block.kind === "text" &&
    !isAssistant(block) &&
    hashOf(block) === hashOf(prompt);
  return copiesOf(blocks.filter(isCopy));
}

/** Lines that one block of instructions repeats. Long prompts repeat a line or two in their examples. */
function repeatedLines(block: ContextBlock): Copies | undefined {
  const lines = block.text.split("\n").filter((line) => line.trim().length >= SHORTEST_INSTRUCTION);
  const groups = [...Map.groupBy(lines, (line) => line.trim()).values()].filter((same) => same.length > 1);
  const bytes = byteLength(groups.flatMap((same) => same.slice(1)).join("\n"));
  const [firstGroup] = groups;
  if (!firstGroup || bytes < 2 * SHORTEST_INSTRUCTION || bytes < block.bytes / 5) return undefined;
  return { first: block, text: firstGroup[0]!, count: firstGroup.length - 1, bytes };
}

/** A prompt that was appended to itself, with or without a line break between. */
function repeatedStart(block: ContextBlock): Copies | undefined {
  const { text } = block;
  const length = text.indexOf(text.slice(0, SHORTEST_INSTRUCTION), SHORTEST_INSTRUCTION);
  const copy = text.slice(0, length).trimEnd();
  if (length < 0 || !text.startsWith(copy, length)) return undefined;
  const count = text.split(copy).length - 2;
  return { first: block, text: copy, count, bytes: count * byteLength(copy) };
}

/** A message or a result twice within one turn. */
function doubledMessages({ blocks }: Context): Copies | undefined {
  // A label such as "For context:" comes before each of several parts.
  const isMessage = ({ kind, bytes, text }: ContextBlock): boolean =>
    kind === "text" && bytes >= SHORTEST_MESSAGE && !text.trimEnd().endsWith(":");
  // Parallel calls can be alike, and can return the same. Their ids then differ.
  const isToolUse = (block: ContextBlock): boolean => block.kind !== "text" && Boolean(block.callId);
  const turns = [...inputTurns(blocks), ...assistantTurns(blocks).map((turn) => turn.map((index) => blocks[index]!))];
  const repeats = turns
    .filter((turn) => turn.length > 1)
    .flatMap((turn) =>
      repeatsIn(
        turn.filter((block) => isMessage(block) || isToolUse(block)),
        ({ key, callId }) => key + callId,
      ),
    );
  return copiesOf(repeats);
}

const LEADING_SECTION = /^\s*<([\w-]+)[^>]*>[^]*?<\/\1>(?=\s*[^\s<])/;

/** What a program attaches to each user message, such as a memory, and then keeps in the history with it. */
function accumulatedAttachments({ blocks }: Context): Copies | undefined {
  const isLarge = (block: ContextBlock): boolean => isAttachment(block.text);
  const turns = inputTurns(blocks).map((turn) => turn.filter(isUserText));
  // A message that stands alone is the user's, or a tool's output, and either may well repeat.
  const attached = turns.filter((turn) => turn.length > 1).flat();
  const prompt = blocks.find(isInstruction);
  const instructions = blocks.filter((block) => isInstruction(block) && block.key !== prompt?.key);
  const whole = copiesOf(repeatsIn([...instructions, ...attached].filter(isLarge)));
  if (whole) return whole;

  const typed = blocks.filter((block, index) => isUserText(block) && !commandBefore(blocks, index));
  return sharedSection(turns.flat()) ?? sharedEnding(typed);
}

/** A tagged section with which the first message and later ones begin. */
function sharedSection([opening, ...later]: ContextBlock[]): Copies | undefined {
  const section = opening && LEADING_SECTION.exec(opening.text)?.[0];
  if (section === undefined || !isAttachment(section)) return undefined;
  const copies = later.filter((block) => block.text.startsWith(section));
  return (
    copies[0] && { first: copies[0], text: section, count: copies.length, bytes: copies.length * byteLength(section) }
  );
}

/** Whole lines in which the last two messages end, though they are different messages. */
function sharedEnding(messages: ContextBlock[]): Copies | undefined {
  const [previous, last] = messages.slice(-2);
  if (!previous || !last || previous.key === last.key) return undefined;
  const shared = last.text.slice(last.text.length - commonSuffix(previous.text, last.text));
  const text = shared.slice(shared.indexOf("\n") + 1);
  if (!shared.includes("\n") || text.length < SHORTEST_ATTACHMENT) return undefined;
  const count = messages.filter((message) => message.text.endsWith(text)).length - 1;
  return { first: last, text, count, bytes: count * byteLength(text) };
}

/** The task again after a tool's result, in a loop that appends its input at every round. */
function repeatedTask({ blocks }: Context, task: Task | undefined): Copies | undefined {
  const places = [...blocks.keys()].filter((index) => blocks[index]!.key === task?.key);
  return copiesOf(places.slice(1).flatMap((index) => (blocks[index - 1]?.role === "tool" ? blocks[index]! : [])));
}

/** The last exchange, which is there as turns, written out once more inside a message or the system prompt. */
function transcribedExchange({ blocks }: Context, { reply, entering }: Account): Copies | undefined {
  const [answerAt = -1] = reply?.turn ?? [];
  const [question, answer] = [blocks[answerAt - 1], blocks[answerAt]];
  if (
    !question ||
    answer?.kind !== "text" ||
    !isUserText(question) ||
    !isTelling(question) ||
    answer.bytes < SHORTEST_INSTRUCTION
  )
    return undefined;
  const first = entering
    .flatMap((index) => blocks[index] ?? [])
    .find(({ kind, text }) => kind === "text" && text.includes(answer.text) && text.includes(question.text));
  return first && !isAssistant(first)
    ? { first, text: answer.text, count: 1, bytes: sumBytes([question, answer]) }
    : undefined;
}

/** The system messages that a request sends again, though the provider holds them as part of the history. */
function resentInstructions(context: Context, parent: Parent): ContextBlock[] {
  if (heldHistoryOf(context)?.mayResendInstructions) return [];
  const { blocks } = context;
  const isSystemMessage = (block: ContextBlock): boolean => isInstruction(block) && block.message !== undefined;
  const held = new Set(parent.context.blocks.filter(isSystemMessage).map(({ key }) => key));
  return blocks.filter((block) => isSystemMessage(block) && held.has(block.key) && block.bytes >= SHORTEST_INSTRUCTION);
}

function observe(cause: Cause, severity: Severity, copies: Copies | undefined, what: string): Observation[] {
  if (!copies) return [];
  const { first, text, count, bytes } = copies;
  const tokens = Math.round((bytes * (first.tokens ?? 0)) / (first.bytes || 1));
  const evidence = { path: first.path, messages: count, bytes_after: bytes, tokens, after: clip(text, SNIPPET_LENGTH) };
  return [
    { cause, severity, detail: `${what}, which wastes about ${plural(tokens, "token")}.`, byteDelta: bytes, evidence },
  ];
}

/** No fault repeats a text so often at once. People do, to reach the least that a provider caches. */
const isPadding = (copies: Copies | undefined): boolean => (copies?.count ?? 0) >= 20;

/** A fault adds one copy at a time, and is seen at the first. Many at once are a test's filler. */
const MOST_WRAPPERS = 3;

/** A template that was put around a user message again. A program joins the copies with a line break. */
function repeatedWrapper(arrival: Arrival): Copies | undefined {
  if (!isUserText(arrival.block) || isOutput(arrival)) return undefined;
  const copies = repeatedStart(arrival.block);
  return copies && copies.count <= MOST_WRAPPERS && arrival.block.text.startsWith(`${copies.text}\n`)
    ? copies
    : undefined;
}

const timesOf = (copies: Copies | undefined): string =>
  copies?.count === 1 ? "twice" : `${(copies?.count ?? 0) + 1} times`;

export const doubledContent: Detector = ({ context, parent, account, summary, history, arrivals }) => {
  // Redaction can make different texts alike.
  if (!context || summary.redacted) return [];
  const copied = context.blocks.filter((_block, index) => account.origins[index] === "copy");
  if (parent && extendsHeldHistory(parent)) {
    const resent = copiesOf([...resentInstructions(context, parent), ...copied]);
    if (resent)
      return observe(
        "resent_held_history",
        "medium",
        resent,
        "The request sends again what the provider already holds",
      );
  }
  if (copied.length > 0)
    return observe("doubled_turn", "medium", copiesOf(copied), "Earlier turns are in the request a second time");

  const prompt = doubledPrompt(context);
  const newInstructions = account.entering.map((index) => context.blocks[index]!).filter(isInstruction);
  const lines = newInstructions.map((block) => repeatedLines(block) ?? repeatedStart(block)).find(Boolean);
  const start = arrivals.map(repeatedWrapper).find(Boolean);
  const attachments = accumulatedAttachments(context);
  const task = repeatedTask(context, history.taskOf(summary));
  const transcript = extendsRequest(parent) ? transcribedExchange(context, account) : undefined;
  return [
    ...observe("doubled_instructions", "medium", prompt, `The system prompt is in the request ${timesOf(prompt)}`),
    ...observe(
      "doubled_instructions",
      isPadding(lines) ? "info" : "medium",
      lines,
      `The system prompt holds the same text ${timesOf(lines)}`,
    ),
    ...observe("doubled_turn", "medium", doubledMessages(context), "A message is in the request twice in one turn"),
    ...observe("doubled_turn", "low", start, `A user message starts with the same text ${timesOf(start)}`),
    ...observe("doubled_turn", "medium", task, `The user's task is in the request ${timesOf(task)}`),
    ...observe("doubled_turn", "medium", transcript, "The last exchange is in the request as turns and again as text"),
    ...observe(
      "accumulated_block",
      "low",
      attachments,
      `A block that comes with each message is in the request ${timesOf(attachments)}`,
    ),
  ];
};
