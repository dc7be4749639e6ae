// What stands in for a value that no page can hold.
import { asText, object, string } from "../../formats/json.ts";
import { withoutMedia } from "../../formats/media.ts";
import type { Block } from "../../formats/types.ts";
import { phrase, tool } from "../../phrase.ts";
import { byteLength, clip } from "../../text.ts";
import type { ValueRenderings } from "./renderings.ts";

/** The arguments of the read_block call that gives a value. */
export interface Address {
  trace_id: string;
  step_id: string;
  path: string;
}

export const blocksUnder = <Found extends Block>(blocks: Found[], path: string): Found[] =>
  blocks.filter((block) => block.path.startsWith(path) && /^([.[]|$)/.test(block.path.slice(path.length)));

const PREVIEW_LENGTH = 200;

/** `value` as the provider had it, then as a stub with a preview, then as a bare one. */
export function valueRenderings(value: unknown, address: Address, blocks: Block[] = []): ValueRenderings {
  const stub = (): object => {
    const [only, ...others] = blocksUnder(blocks, address.path);
    const text = only && others.length === 0 ? only.text : asText(value);
    return {
      stub: "too large for a page",
      role: string(object(value).role)?.slice(0, 20),
      bytes: byteLength(text),
      preview: clip(text, PREVIEW_LENGTH),
      read_with: { tool: "read_block", arguments: address },
    };
  };
  const bareStub = (): object => ({ stub: phrase`use ${tool("read_block")}`, path: clip(address.path, 300) });
  return [() => withoutMedia(value), stub, bareStub];
}
