// Our own words, where they mention something that each surface has its own name for.
//
// An MCP client calls `get_trace`, a person at a terminal runs `ctxtrail show`, and a person in a browser opens a page.
// A phrase therefore holds such a mention as data, and each surface words it with its own vocabulary:
//
//   withNextStep("There is no such step.", phrase`${tool("get_trace")} lists them.`)

/** Something that a reader can use. */
export type Reference =
  | { tool: string; view?: "raw" | "outline" }
  /** A GET route under /v1 that is not a tool, such as `/keys`. */
  | { route: string }
  /** An argument of the call that was made. With `value`, a switch that is to be set. */
  | { argument: string; value?: string }
  /** A field of the result. */
  | { field: string };

/** A next step is advice. A surface that lacks something which it mentions leaves all of it out. */
export type PhrasePart = string | Reference | { next_step: PhrasePart[] };

/** A surface's name for a reference, or undefined if it has no such thing. */
export type Vocabulary = (reference: Reference) => string | undefined;

/** Words that mention nothing can stay a plain string. */
export type Words = string | Phrase;

/** What MCP and HTTP call it. */
export function apiName(reference: Reference): string {
  if ("route" in reference) return `GET /v1${reference.route}`;
  if ("field" in reference) return reference.field;
  if ("tool" in reference) return reference.view ? `${reference.tool} with view "${reference.view}"` : reference.tool;
  return reference.value === undefined ? reference.argument : `${reference.argument}=${reference.value}`;
}

function canName(part: PhrasePart, vocabulary: Vocabulary): boolean {
  return typeof part === "string" || "next_step" in part || vocabulary(part) !== undefined;
}

function wordPart(part: PhrasePart, vocabulary: Vocabulary): string {
  if (typeof part === "string") return part;
  // A fact is stated whatever the surface, with the API's name if there is no better one.
  if (!("next_step" in part)) return vocabulary(part) ?? apiName(part);
  if (!part.next_step.every((each) => canName(each, vocabulary))) return "";
  return part.next_step.map((each) => wordPart(each, vocabulary)).join("");
}

export class Phrase {
  readonly parts: PhrasePart[];

  constructor(parts: PhrasePart[]) {
    this.parts = parts;
  }

  /** In JSON a phrase is a string in the API's words, so results are sent and measured with no further step. */
  toJSON(): string {
    return wordFor(this, apiName);
  }
}

/** The text that a surface shows. It is empty if the words were only a next step that the surface cannot offer. */
export function wordFor(words: Words, vocabulary: Vocabulary): string {
  if (typeof words === "string") return words;
  return words.parts.map((part) => wordPart(part, vocabulary)).join("");
}

type Inserted = Words | Reference | number;

function partsOf(inserted: Inserted): PhrasePart[] {
  if (inserted instanceof Phrase) return inserted.parts;
  if (typeof inserted === "object") return [inserted];
  return inserted === "" ? [] : [String(inserted)];
}

/** A template whose values can be references and other phrases. */
export function phrase(texts: TemplateStringsArray, ...values: Inserted[]): Phrase {
  return new Phrase(texts.flatMap((text, index) => [...partsOf(text), ...partsOf(values[index] ?? "")]));
}

/** Marks `advice` as a next step. */
export const nextStep = (advice: Phrase): Phrase => new Phrase([{ next_step: advice.parts }]);

/** A sentence that states a fact, and one that says what to do about it. */
export const withNextStep = (fact: Words, advice: Phrase): Phrase => phrase`${fact}${nextStep(phrase` ${advice}`)}`;

export function joinWords(all: Words[], separator: string): Phrase {
  return new Phrase(all.flatMap((words, index) => [...partsOf(index > 0 ? separator : ""), ...partsOf(words)]));
}

export const tool = (name: string, view?: "raw" | "outline"): Reference => ({ tool: name, view });
export const route = (path: string): Reference => ({ route: path });
export const argument = (name: string, value?: string): Reference => ({ argument: name, value });
export const field = (name: string): Reference => ({ field: name });

/** With this request header set to `true`, a JSON reply lists its phrases in the field `phrases`. */
export const PHRASES_HEADER = "Ctxtrail-Phrases";

/** A phrase of a JSON reply, and the keys that lead to the string which stands for it there. */
export interface PlacedPhrase {
  path: (string | number)[];
  parts: PhrasePart[];
}

/** Every phrase within `value`, for a client that words them by itself. */
export function phrasesIn(value: unknown, path: PlacedPhrase["path"] = []): PlacedPhrase[] {
  if (value instanceof Phrase) return [{ path, parts: value.parts }];
  if (typeof value !== "object" || value === null) return [];
  const children: [string | number, unknown][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return children.flatMap(([key, child]) => (typeof child === "object" ? phrasesIn(child, [...path, key]) : []));
}
