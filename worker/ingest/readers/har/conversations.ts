// Finds which of a HAR file's calls are one conversation. The file does not say, so what the calls hold has to tell.
import type { Block, ParsedRequest } from "../../../formats/types.ts";
import { sha256 } from "../../../text.ts";
import type { HarCall } from "./call.ts";

/** A shorter line, or a shorter id such as `call_0`, may be in unrelated conversations by chance. */
const MIN_LINE_LENGTH = 40;
const MIN_ID_LENGTH = 12;
/** How soon after a call another must begin, for their times to be a sign that they belong together. */
const FOLLOW_MS = 60_000;
/** Only so many calls with equal messages are compared, which keeps the work linear. */
const MAX_CANDIDATES = 256;

export interface Conversation {
  /** The step id of its first call. */
  firstId: string;
  /** The names of the tools that its main agent offers. */
  tools: string;
  calls: number;
}

export interface Member {
  /** Changes if the call turns out to be a side call of another conversation. */
  conversation: Conversation;
  /** By `keyOf`. Empty if the call failed, or the file lacks its reply. */
  replyKeys: string[];
  isContinued: boolean;
  hasFailed: boolean;
  hasReply: boolean;
  end: number;
}

export interface Occasion {
  stepId: string;
  start: number;
  end: number;
  /** The ids by which the program names the call's session. */
  sessions: string[];
}

const isTurn = ({ role, kind }: Block): boolean =>
  role !== "system" && ["text", "tool_call", "tool_result", "media"].includes(kind);

/** A call is known by its id and name, since programs write its arguments anew. */
const keyOf = ({ role, kind, text, name, callId }: Block): string =>
  sha256(JSON.stringify(kind === "tool_call" ? [name, callId] : [role, text.trim()]));

/** A hash for each start of the list, shortest first. */
function prefixesOf(keys: string[]): string[] {
  let hash = "";
  return keys.map((key) => {
    hash = sha256(hash + key);
    return hash;
  });
}

const idsIn = (blocks: Block[]): string[] =>
  blocks
    .flatMap(({ callId, itemId, refersTo }) => [callId ?? "", itemId ?? "", refersTo ?? ""])
    .filter((id) => id.length >= MIN_ID_LENGTH);

const linesIn = (blocks: Block[]): string[] =>
  blocks
    .filter(({ kind }) => kind === "text")
    .flatMap(({ text }) => text.split("\n").map((line) => line.trim()))
    .filter((line) => line.length >= MIN_LINE_LENGTH);

/** A stored prompt or cache is left out, because many conversations share one. */
const heldIdsOf = ({ held }: ParsedRequest): string[] =>
  held.filter(({ kind }) => kind !== "prompt" && kind !== "cached_content").map(({ id }) => id);

const toolsOf = (blocks: Block[]): string =>
  blocks
    .flatMap(({ kind, name }) => (kind === "tool_schema" ? (name ?? "") : []))
    .sort()
    .join();

/** Takes the calls in the order in which they began. */
export class Conversations {
  readonly #bySession = new Map<string, Member>();
  readonly #byMessages = new Map<string, Member[]>();
  readonly #byId = new Map<string, Member>();
  readonly #byReplyLine = new Map<string, Member>();
  readonly #latestByUrl = new Map<unknown, Member>();
  /** Calls that offered no tools, by the key of their last message. */
  readonly #toollessByQuestion = new Map<string | undefined, Member>();
  #toolCallers: Member[] = [];

  add(call: HarCall, occasion: Occasion): Member {
    const blocks = call.request?.blocks ?? [];
    const keys = blocks.filter(isTurn).map(keyOf);
    const prefixes = prefixesOf(keys);
    const tools = toolsOf(blocks);
    this.#toolCallers = this.#toolCallers
      .filter(({ isContinued, end }) => !isContinued && occasion.start - end < FOLLOW_MS)
      .slice(-MAX_CANDIDATES);

    let earlier: Member | undefined;
    if (occasion.sessions.length > 0) {
      earlier = occasion.sessions.map((id) => this.#bySession.get(id)).find(Boolean);
    } else if (call.request) {
      earlier = this.#continuedBy(call.request, keys, prefixes, call.fields.url);
      if (earlier) earlier.isContinued = true;
      earlier ??= this.#routerOf(keys.at(-1), tools, occasion);
      // A call with other tools, made while a conversation's tools run, is its sub-agent, handoff or side call.
      earlier ??= this.#toolCallers.findLast(
        ({ conversation, end }) => end <= occasion.start && conversation.tools !== tools,
      );
    } else {
      // Nothing can be told of a call without its request. On its own it would split the conversation around it.
      earlier = this.#latestByUrl.get(call.fields.url);
    }

    const conversation = earlier?.conversation ?? { firstId: occasion.stepId, tools, calls: 0 };
    conversation.calls++;
    conversation.tools ||= tools;
    if (earlier) this.#adoptQuotedCalls(blocks, conversation);
    const replyKeys = (call.reply?.blocks ?? []).filter(isTurn).map(keyOf);
    const hasFailed = (call.fields.status ?? 0) >= 400 || Boolean(call.fields.outcome ?? call.reply?.error);
    const hasReply = call.reply !== undefined;
    const member = { conversation, replyKeys, isContinued: false, hasFailed, hasReply, end: occasion.end };
    if (tools === "" && keys.length > 0) this.#toollessByQuestion.set(keys.at(-1), member);
    for (const id of occasion.sessions) this.#bySession.set(id, member);
    this.#remember(call, member, prefixes.at(-1));
    return member;
  }

  /** The earlier call that a request goes on from, by the surest sign that it has. */
  #continuedBy(request: ParsedRequest, keys: string[], prefixes: string[], url: unknown): Member | undefined {
    const holder = heldIdsOf(request)
      .map((id) => this.#byId.get(id))
      .find(Boolean);
    if (holder) return holder;
    if (request.held.some(({ kind }) => kind === "previous_response")) {
      // The id may be that of a reply which the file lacks.
      const latest = this.#latestByUrl.get(url);
      return latest?.hasReply ? undefined : latest;
    }

    // Equal messages are a retry only if the earlier call failed. Otherwise two users began with the same words.
    const equal = this.#byMessages.get(prefixes.at(-1) ?? "") ?? [];
    const retried = equal.findLast(({ isContinued, hasFailed }) => !isContinued && hasFailed);
    if (retried) return retried;

    const held = new Set(keys);
    const holdsReply = ({ replyKeys }: Member): boolean => replyKeys.every((key) => held.has(key));
    const extended = prefixes.slice(0, -1).flatMap((prefix) => this.#byMessages.get(prefix) ?? []);
    const open = extended.filter(({ isContinued }) => !isContinued);
    return (
      open.findLast((member) => member.replyKeys.length > 0 && holdsReply(member)) ??
      // A history that was trimmed, edited or summarised still has some of what the model wrote.
      idsIn(request.blocks)
        .map((id) => this.#byId.get(id))
        .findLast(Boolean) ??
      open.findLast(holdsReply) ??
      linesIn(request.blocks)
        .map((line) => this.#byReplyLine.get(line))
        .findLast(Boolean) ??
      extended.findLast(holdsReply) ??
      open.at(-1)
    );
  }

  /** Before an agent's first call, a program may put the same question to a model with no tools, to pick a model or tools. */
  #routerOf(question: string | undefined, tools: string, { start }: Occasion): Member | undefined {
    const router = this.#toollessByQuestion.get(question);
    if (!router || tools === "" || router.conversation.calls > 1) return undefined;
    return start - router.end < FOLLOW_MS ? router : undefined;
  }

  /** A summariser's request may look like no other. That its reply is put in a later prompt shows whose it was. */
  #adoptQuotedCalls(blocks: Block[], conversation: Conversation): void {
    for (const line of linesIn(blocks.filter(({ role }) => role !== "assistant"))) {
      const quoted = this.#byReplyLine.get(line);
      if (quoted?.conversation.calls !== 1) continue;
      quoted.conversation = conversation;
      conversation.calls++;
    }
  }

  #remember({ request, reply, fields }: HarCall, member: Member, messages: string | undefined): void {
    const sent = request?.blocks ?? [];
    const written = reply?.blocks ?? [];
    this.#latestByUrl.set(fields.url, member);
    if (messages)
      this.#byMessages.set(messages, [...(this.#byMessages.get(messages) ?? []), member].slice(-MAX_CANDIDATES));
    // The request's own ids stand in for those of replies that the file lacks.
    const ids = [...idsIn(sent), ...idsIn(written), ...(request ? heldIdsOf(request) : [])];
    for (const id of reply?.id ? [...ids, reply.id] : ids) this.#byId.set(id, member);
    // A line that the model only repeated may be in every conversation's prompt.
    const repeated = new Set(linesIn(sent));
    for (const line of linesIn(written)) if (!repeated.has(line)) this.#byReplyLine.set(line, member);
    if (written.some(({ kind }) => kind === "tool_call")) this.#toolCallers.push(member);
  }
}
