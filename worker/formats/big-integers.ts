// JSON has integers of any length, and ids are often 19 digits long. A JavaScript number keeps only about 16.

/** An integer of JSON text that a number would round. `JSON.stringify` writes it with the digits that it came with. */
export class BigInteger {
  readonly #digits: string;

  constructor(digits: string) {
    this.#digits = digits;
  }

  toString(): string {
    return this.#digits;
  }

  toJSON(): unknown {
    return JSON.rawJSON(this.#digits);
  }
}

/** Whether `test` is true of any value within `root`. It uses no recursion, because the depth may be unchecked. */
function someValue(root: unknown, test: (value: unknown) => boolean): boolean {
  const lists: unknown[][] = [[root]];
  for (let list = lists.pop(); list; list = lists.pop()) {
    for (const value of list) {
      if (test(value)) return true;
      if (typeof value === "object" && value !== null) lists.push(Array.isArray(value) ? value : Object.values(value));
    }
  }
  return false;
}

const mayBeRounded = (value: unknown): boolean =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;

function keepDigits(_key: string, value: unknown, { source = "" }: { source?: string } = {}): unknown {
  const isRounded = mayBeRounded(value) && /^-?\d+$/.test(source) && String(value) !== source;
  return isRounded ? new BigInteger(source) : value;
}

/** As `JSON.parse`, with a BigInteger for each integer that a number would round. */
export function parseExactly(text: string): unknown {
  let value: unknown = JSON.parse(text);
  if (!someValue(value, mayBeRounded)) return value;
  // A reviver makes parsing several times slower, so only a text that needs one is parsed again. The first value is let
  // go before that, so that the two are not in memory together.
  value = undefined;
  return JSON.parse(text, keepDigits);
}

/** `value` as a JavaScript program would have parsed it, for comparing with what such a program recorded. */
export const withRoundedIntegers = (value: unknown): unknown =>
  someValue(value, (each) => each instanceof BigInteger) ? JSON.parse(JSON.stringify(value)) : value;
