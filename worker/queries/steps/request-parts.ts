// A parsed request in the provider's own units: messages and parameters.
import type { ContextBlock } from "../../analysis/context/context.ts";
import type { Side } from "../../analysis/diff/request-diff.ts";
import type { ParsedRequest } from "../../formats/types.ts";

/** The Responses API takes one string in place of a list. */
export const messagesOf = ({ body, messagesKey }: ParsedRequest): unknown[] => [body[messagesKey] ?? []].flat();

export const messagePath = ({ body, messagesKey }: ParsedRequest, index: number): string =>
  Array.isArray(body[messagesKey]) ? `${messagesKey}[${index}]` : messagesKey;

/** A parameter's value, from the body or from `otherParams`. The map keeps out inherited names, such as `constructor`. */
export const paramOf = ({ body, otherParams }: ParsedRequest, name: string): unknown =>
  new Map(Object.entries({ ...body, ...otherParams })).get(name);

/** A request as one side of a comparison. */
export const sideOf = (request: ParsedRequest, blocks: ContextBlock[]): Side => ({
  request,
  messages: messagesOf(request),
  blocks,
});
