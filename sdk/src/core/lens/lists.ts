export const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

export const mean = (values: number[]): number => sum(values) / values.length;

/** Adds `item` to the end of `list`, and drops the oldest item if that makes it longer than `maxLength`. */
export function pushBounded<Item>(list: Item[], item: Item, maxLength: number): void {
  list.push(item);
  if (list.length > maxLength) list.shift();
}
