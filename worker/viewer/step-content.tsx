/** @jsxRuntime automatic @jsxImportSource hono/jsx */
// What a step's model read and wrote: changes, tool results, the response and the blocks.
import type { JSX } from "hono/jsx/jsx-runtime";
import { plural, whole } from "../numbers.ts";
import type { Passage } from "../queries/views/passages.ts";
import type { BlockView } from "../queries/views/step-blocks.ts";
import { LAST_CHANGES } from "../queries/views/step-changes.ts";
import type { StepView } from "../queries/views/step-viewer.ts";
import { clip } from "../text.ts";
import { words } from "./api-names.ts";
import { colourOf } from "./chart.tsx";
import { Badge, Text } from "./parts.tsx";

/** The address of a value's whole text, where there is one. */
export type Reader = (path: string | undefined) => string | undefined;

const PART_NAMES = { message: "message", tool: "tool schema", parameter: "parameter" };

export function Changes({ changes, read }: { changes: NonNullable<StepView["changes"]>; read: Reader }): JSX.Element {
  const rows = changes.items.map(({ change, part, name, path, moved_from, role, text }) => (
    <li class={`change ${change}`}>
      <div class="row-head">
        <Badge tone={change}>{change}</Badge>
        <b>{role ?? PART_NAMES[part]}</b>
        {name && <code>{name}</code>}
        <code class="muted">{moved_from ? `${moved_from} → ${path}` : path}</code>
      </div>
      {change !== "moved" && <Text passage={text} more={change === "removed" ? undefined : read(path ?? name)} />}
    </li>
  ));
  return (
    <ul class="panel flush rows">
      {rows.length === 0 && <li class="absent">The content is the same.</li>}
      {rows.slice(0, -LAST_CHANGES)}
      {changes.more > 0 && (
        <li class="absent">
          {plural(changes.more, "more change")} here. <code>ctxtrail diff</code> lists them all.
        </li>
      )}
      {rows.slice(-LAST_CHANGES)}
    </ul>
  );
}

const COMPARISONS: Record<StepView["tools"]["items"][number]["comparison"], [text: string, tone?: string]> = {
  same: ["reached the model whole", "good"],
  cut: ["cut", "medium"],
  different: ["different", "high"],
  not_compared: ["not compared"],
  not_recorded: ["return not recorded"],
  not_inserted: ["in no request"],
  unknown: ["not followed"],
};

const WHY_NOT_INSERTED: Partial<Record<keyof typeof COMPARISONS, string>> = {
  not_inserted: "No later request holds it.",
  unknown: "It may be in a later request that was lost, or that could not be read.",
};

const lineOf = (passage: Passage | undefined): string => clip(passage?.[0]?.text.trim() ?? "", 140);

export function ToolResults({ tools, read }: { tools: StepView["tools"]; read: Reader }): JSX.Element {
  return (
    <ul class="panel flush rows">
      {tools.items.map(
        ({ id, tool_name, comparison, args, error, returned, inserted, inserted_path, result_omitted }) => (
          <li>
            <details
              open={
                comparison === "cut" || comparison === "different" || error !== undefined || tools.items.length <= 2
              }
            >
              <summary class="row-head">
                <b>{tool_name || "A tool"}</b>
                <Badge tone={COMPARISONS[comparison][1]}>{COMPARISONS[comparison][0]}</Badge>
                {error && <Badge tone="high">threw</Badge>}
                <code class="muted line">{lineOf(args)}</code>
              </summary>
              {args && (args.length > 1 || (args[0]?.text.length ?? 0) > 60) && (
                <Text passage={args} more={id && read(`tool_args:${id}`)} />
              )}
              <div class="sides">
                <div>
                  <h3>{error ? "Thrown by the tool" : "As returned"}</h3>
                  {(error ?? returned) ? (
                    <Text passage={(error ?? returned)!} more={read(`tool_${error ? "error" : "call"}:${id}`)} />
                  ) : (
                    <p class="absent">
                      {result_omitted ??
                        (id === undefined ? "This trace has no record of the tool's run." : "Not shown")}
                    </p>
                  )}
                </div>
                <div>
                  <h3>As inserted</h3>
                  {inserted ? (
                    <Text passage={inserted} more={read(inserted_path)} />
                  ) : (
                    <p class="absent">{WHY_NOT_INSERTED[comparison] ?? "Not shown"}</p>
                  )}
                </div>
              </div>
            </details>
          </li>
        ),
      )}
      {tools.more > 0 && (
        <li class="absent">
          There are more. <code>ctxtrail show --json</code> lists them all.
        </li>
      )}
    </ul>
  );
}

const nameOf = ({ role, kind }: BlockView): string => (kind === "text" ? role : words(kind));

export const Reply = ({ blocks, read }: { blocks: BlockView[]; read: Reader }): JSX.Element => (
  <>
    {blocks.map((block) => (
      <li>
        <div class="row-head">
          <b>{nameOf(block)}</b>
          {block.tool && <code>{block.tool}</code>}
        </div>
        <Text passage={block.text} more={read("response")} />
      </li>
    ))}
  </>
);

export const Blocks = ({ blocks, read }: { blocks: BlockView[]; read: Reader }): JSX.Element => (
  <ol class="rows blocks">
    {blocks.map((block) =>
      block.repeats ? (
        // The script puts the blocks themselves here.
        <li class="absent" data-repeats={JSON.stringify(block.repeats)}>
          {plural(block.repeats.length, "block")} of{" "}
          <a href={`#step-${block.repeats.step_index}`}>step {block.repeats.step_index}</a>
        </li>
      ) : (
        <li>
          <details>
            <summary>
              <span class={`swatch ${colourOf(block.label)}`} />
              <b>{nameOf(block)}</b>
              <span class="line">
                {block.cache_marker && <Badge>cache marker</Badge>} {block.tool && <code>{block.tool}</code>}{" "}
                <span class="muted">{lineOf(block.text)}</span>
              </span>
              <span class="number">{whole(block.tokens)}</span>
            </summary>
            <code class="muted path">{block.path}</code>
            <Text passage={block.text} more={read(block.path)} />
          </details>
        </li>
      ),
    )}
  </ol>
);
