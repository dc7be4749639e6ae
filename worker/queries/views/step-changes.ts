// How a step differs from the one that it continues, in the order of the request.
import * as z from "zod";
import type { ContextBlock } from "../../analysis/context/context.ts";
import { CHANGES, diffRequests, type Side, textOf, type Texts } from "../../analysis/diff/request-diff.ts";
import { asText } from "../../formats/json.ts";
import { withoutMedia } from "../../formats/media.ts";
import { ROLES } from "../../formats/types.ts";
import { messagePath, paramOf } from "../steps/request-parts.ts";
import { capturedText, count, serviceText } from "../support/results.ts";
import { diffPassage, passageOf, passageSchema } from "./passages.ts";

const LISTED = 60;
/** Of those listed, how many follow the ones that are left out. */
export const LAST_CHANGES = 10;
const LENGTH = 2000;

const changeSchema = z.object({
  change: z.enum(CHANGES),
  part: z.enum(["parameter", "tool", "message"]),
  name: capturedText.optional(),
  /** For what was removed, in the earlier step. */
  path: serviceText.optional(),
  moved_from: serviceText.optional(),
  role: z.enum(ROLES).optional(),
  text: passageSchema,
});
type Change = z.output<typeof changeSchema>;

export const changesSchema = z.object({ items: z.array(changeSchema), more: count, unchanged: count });

export function changesOf(a: Side, b: Side, replyKeys: string[]): z.output<typeof changesSchema> {
  const { added, removed, changed, moved, unchanged, tools, params } = diffRequests(a, b, replyKeys);
  const shown = (texts: Texts | undefined, whole: () => string): Change["text"] =>
    texts ? diffPassage(...texts(), LENGTH) : passageOf(whole(), LENGTH);
  const message = (change: Change["change"], side: Side, at: number, texts?: Texts): Change => {
    const blocks = side.blocks.filter((block) => block.message === at);
    const main: ContextBlock | undefined = blocks.find(({ role }) => role === "tool") ?? blocks[0];
    const head = { change, part: "message" as const, path: messagePath(side.request, at), role: main?.role };
    // Some formats put the results of several tools into one message.
    const tools = new Set(blocks.flatMap(({ role, name }) => (role === "tool" && name) || []));
    const name = [...tools].join(", ") || undefined;
    return { ...head, name, text: change === "moved" ? [] : shown(texts, () => textOf(blocks)) };
  };
  const valueOf = ({ request }: Side, name: string): string => asText(withoutMedia(paramOf(request, name)));

  // Each item is a function, so that no text is compared for those that are left out.
  const items: (() => Change)[] = [
    ...params.map(({ change, name, texts }) => (): Change => ({
      change,
      part: "parameter",
      name,
      text: shown(texts, () => valueOf(change === "removed" ? a : b, name)),
    })),
    ...tools.map(({ change, before, after, texts }) => (): Change => {
      const { name, path, text } = (after ?? before)!;
      const isMoved = change === "moved";
      const place = { name, path, moved_from: isMoved ? before?.path : undefined };
      return { change, part: "tool", ...place, text: isMoved ? [] : shown(texts, () => text) };
    }),
    ...changed.map(
      ({ pair, texts }) =>
        () =>
          message("changed", b, pair[1], texts),
    ),
    ...removed.map((at) => () => message("removed", a, at)),
    ...moved.map(([from, to]) => () => ({ ...message("moved", b, to), moved_from: messagePath(a.request, from) })),
    ...added.map((at) => () => message("added", b, at)),
  ];
  // The newest messages are last, and are what a reader looks for first.
  const listed =
    items.length > LISTED ? [...items.slice(0, LISTED - LAST_CHANGES), ...items.slice(-LAST_CHANGES)] : items;
  return { items: listed.map((item) => item()), more: items.length - listed.length, unchanged };
}
