// What stands in for a value that no page can hold.
import type { Block } from "../../formats/types.ts";
import { asText, object, string } from "../../formats/json.ts";
import { withoutMedia } from "../../formats/media.ts";
import { byteLength, clip } from "../../text.ts";
import type { Forms } from "./pager.ts";
import { phrase, tool } from "../../phrase.ts";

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
export function valueForms(value: unknown, address: Address, blocks: Block[] = []): Forms<unknown> {
  const stub = (): { text: string; head: object } => {
    const [only, ...others] = blocksUnder(blocks, address.path);
    const text = only && others.length === 0 ? only.text : asText(value);
    return {
      text,
      head: { stub: "too large for a page", role: string(object(value).role)?.slice(0, 20), bytes: byteLength(text) },
    };
  };
  return [
    () => withoutMedia(value),
    () => {
      const { text, head } = stub();
      return { ...head, preview: clip(text, PREVIEW_LENGTH), read_with: { tool: "read_block", arguments: address } };
    },
    () => ({ stub: phrase`use ${tool("read_block")}`, path: clip(address.path, 300) }),
  ];
}

/** Forms of an item that holds several values. At each level, those that are small stay whole. */
export function itemForms<Item>(values: Forms<unknown>[], build: (values: unknown[]) => Item): Forms<Item> {
  const shown = (level: number, keep: number): Item =>
    build(
      values.map((forms) => {
        const whole = forms[0]!();
        return level === 0 || asText(whole).length <= keep ? whole : forms[level]!();
      }),
    );
  return [() => shown(0, 0), () => shown(1, 8000), () => shown(1, 400), () => shown(2, 50)];
}
