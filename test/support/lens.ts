import { ContextLens } from "../../sdk/src/core/lens/index.ts";
import { prose } from "./chat.ts";

/** Text on a subject: that subject's words in an order of its own, and some new ones. */
export function about(subject, variant) {
  const words = prose(subject, 150)
    .match(/\w+/g)
    .map((word) => [prose(`${word} ${variant}`, 8), word]);
  return `${words
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, word]) => word)
    .join(" ")} ${prose(`${subject} ${variant}`, 150)}`;
}

/** A healthy window of segments s0, s1 and so on. */
export function lensWith(segments, config = {}) {
  const lens = new ContextLens({ capacity: 1e6, ...config });
  for (let at = 0; at < segments; at++) lens.add(about("work", at), { id: `s${at}` });
  return lens;
}

export const severities = (lens) =>
  Object.fromEntries(lens.assess().patterns.patterns.map(({ name, severity }) => [name, severity]));
