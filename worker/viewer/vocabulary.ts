// The viewer's names for what the service's phrases mention. A next step that no page offers is left out.
import { type Reference, wordFor, type Words } from "../phrase.ts";

const TOOLS: Record<string, string> = {
  get_trace: "The list of steps",
  get_token_accounting: "A step's list of blocks",
};

const ARGUMENTS: Record<string, string> = {
  since: "a start date",
  until: "an end date",
};

function viewerName(reference: Reference): string | undefined {
  if ("tool" in reference) return TOOLS[reference.tool];
  return "argument" in reference ? ARGUMENTS[reference.argument] : undefined;
}

export const forViewer = (words: Words): string => wordFor(words, viewerName);
