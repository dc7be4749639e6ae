// What a tool's name says of its purpose.

/** The name's words in lower case, with a space on each side of every word. */
const spaced = (name = ""): string =>
  ` ${name
    .slice(0, 200)
    .replaceAll(/(?<=[a-z])(?=[A-Z])|[\W_]+/g, " ")
    .toLowerCase()} `;

const ANSWER =
  / (final|finish|done|complete|completion|submit|answer|respond|response|reply|output|terminate|stop|end|exit|send|say|notify|ask|speak) /;

/** Whether the tool is how the model speaks to its user, or ends its work. */
export const namesAnswer = (name: string | undefined): boolean => ANSWER.test(spaced(name));

const READING_VERB = / (get|list|read|fetch|find|search|query|look ?up|check|view|load|count|describe) /;
const ACTING_VERB =
  / (create|add|insert|update|set|edit|write|save|store|remember|record|log|delete|remove|cancel|post|publish|upload|book|reserve|schedule|assign|mark|close|archive|escalate|transfer|forward|react|show|display|render|present|deliver|play|turn|toggle|hang ?up) /;

export const namesReading = (name: string | undefined): boolean => READING_VERB.test(spaced(name));

/** Whether the tool is called for what it does, and not for what it returns. In `get_post`, the first verb decides. */
export function namesAction(name: string | undefined): boolean {
  const words = spaced(name);
  const actsAt = words.search(ACTING_VERB);
  const readsAt = words.search(READING_VERB);
  return actsAt >= 0 && (readsAt < 0 || actsAt < readsAt);
}

const RETRIEVAL =
  / (\w*search\w*|retriev\w*|rag|query|look ?up|find|fetch|recall|knowledge|kb|docs|documents|context) /;

export const namesRetrieval = (name: string | undefined): boolean => RETRIEVAL.test(spaced(name));

export const namesWait = (name: string | undefined): boolean => / (wait|sleep|poll|await) /.test(spaced(name));

export const namesHandoff = (name: string | undefined): boolean =>
  /^ (transfer (back )?to|hand ?off) /.test(spaced(name));
