// Every block of a trace is new in some step, and that step's summary lists it. So a question about all the blocks of a
// trace needs only a few of its requests: where history is only added to, the last one has them all.
import { sha256 } from "../../text.ts";
import type { ContextBlock } from "../context/context.ts";

/** A step with more new blocks than this lists none, and has to be read. */
const MAX_LISTED = 32;
const MAX_IDENTITY_LENGTH = 250;

/** Equal for blocks that no tag and no recorded tool call can tell apart. `blocks` are those of its context. */
export function identityOf(block: ContextBlock, blocks: ContextBlock[]): string {
  // An item that is named by its id has the key of its whole text, but only the start of that text.
  const key = block.refersTo === undefined ? block.key : `${block.key} held`;
  if (block.kind !== "tool_result") return key;
  const identity = JSON.stringify([key, block.callId, block.name, blocks[block.call ?? -1]?.key]);
  return identity.length > MAX_IDENTITY_LENGTH ? sha256(identity) : identity;
}

/** Most contexts are asked about twice: as a step's own, and as a parent's. */
const knownIdentities = new WeakMap<ContextBlock[], Set<string>>();

function identitiesIn(blocks: ContextBlock[]): Set<string> {
  const identities = knownIdentities.get(blocks) ?? new Set(blocks.map((block) => identityOf(block, blocks)));
  knownIdentities.set(blocks, identities);
  return identities;
}

/**
 * The identities of the blocks that the model saw and the parent's request lacked. Undefined if there are too many to list.
 * `heldReply` is the parent's reply, where the provider adds that to the request.
 */
export function newBlocksOf(
  blocks: ContextBlock[],
  heldReply: ContextBlock[],
  parentBlocks: ContextBlock[] = [],
): string[] | undefined {
  const inParent = identitiesIn(parentBlocks);
  const added = [...identitiesIn(heldReply), ...identitiesIn(blocks).difference(inParent)];
  return added.length > MAX_LISTED ? undefined : added;
}
