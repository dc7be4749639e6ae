// The service lists the phrases of a reply beside it, as data. Here each takes the place of its string in the reply.
import { isObject } from "../../worker/formats/json.ts";
import {
  Phrase,
  type PhrasePart,
  type PlacedPhrase,
  type Reference,
  wordFor,
  type Words,
} from "../../worker/phrase.ts";
import { terminalVocabulary } from "./vocabulary.ts";

class ReceivedPhrase extends Phrase {
  readonly apiText: string;
  readonly terminalText: string;

  constructor(parts: PhrasePart[], apiText: string, terminalText: string) {
    super(parts);
    this.apiText = apiText;
    this.terminalText = terminalText;
  }

  /** `--json` prints exactly what the service said. */
  override toJSON(): string {
    return this.apiText;
  }
}

/** Empty if the words were only advice that no command can follow. */
export function forTerminal(words: Words): string {
  if (typeof words === "string") return words;
  return words instanceof ReceivedPhrase ? words.terminalText : words.toJSON();
}

function referencesAmong(parts: PhrasePart[]): Reference[] {
  return parts.flatMap((part) => {
    if (typeof part === "string") return [];
    return "next_step" in part ? referencesAmong(part.next_step) : [part];
  });
}

/** The tools, routes, arguments and fields that `words` mention. */
export const referencesIn = (words: Words): Reference[] =>
  typeof words === "string" ? [] : referencesAmong(words.parts);

type Container = Record<string | number, unknown>;

function ownChild(parent: unknown, key: string | number): unknown {
  const hasChild = typeof parent === "object" && parent !== null && Object.hasOwn(parent, key);
  return hasChild ? (parent as Container)[key] : undefined;
}

/** `reply` without its field `phrases`, and with each of those in place. Release 0.1.0 of the service sends none. */
export function withPhrasesInPlace(reply: unknown): unknown {
  if (!isObject(reply) || !Array.isArray(reply.phrases)) return reply;
  const { phrases, ...body } = reply;
  for (const { path, parts } of phrases as PlacedPhrase[]) {
    const parent = path.slice(0, -1).reduce<unknown>(ownChild, body);
    const key = path.at(-1) ?? "";
    const apiText = ownChild(parent, key);
    if (typeof apiText !== "string") continue;
    (parent as Container)[key] = new ReceivedPhrase(parts, apiText, wordFor(new Phrase(parts), terminalVocabulary));
  }
  return body;
}
