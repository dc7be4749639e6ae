// Paths name a place in a request, such as `messages[2].content`.

/** Whether `path` is `outer` itself, or a field or item somewhere inside it. */
export const isWithin = (path: string, outer: string): boolean =>
  path === outer || path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);
