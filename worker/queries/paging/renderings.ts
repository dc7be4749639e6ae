// An item of a result can be shown at several lengths, and the pager takes the fullest that a page can hold.
import { asText } from "../../formats/json.ts";

/** Ways to show one item, the fullest first. Each is a function, so that those which are not needed cost nothing. */
export type Renderings<Item> = (() => Item)[];

export const fullest = <Item>(renderings: Renderings<Item>): Item => renderings[0]!();

/** The renderings of an item that wraps another. */
export const mapRenderings = <From, To>(renderings: Renderings<From>, wrap: (item: From) => To): Renderings<To> =>
  renderings.map((render) => () => wrap(render()));

/** The renderings of a captured value of any size. */
export type ValueRenderings = [whole: () => unknown, stub: () => unknown, bareStub: () => unknown];

/** The renderings of an item that holds several captured values. The long ones become stubs first. */
export function combineRenderings<Name extends string, Item>(
  values: Record<Name, ValueRenderings>,
  build: (shown: Record<Name, unknown>) => Item,
): Renderings<Item> {
  const showEach = (show: (value: ValueRenderings) => unknown): Item => {
    const shown = Object.entries<ValueRenderings>(values).map(([name, value]) => [name, show(value)]);
    return build(Object.fromEntries(shown) as Record<Name, unknown>);
  };
  const unlessLonger = (value: unknown, characters: number, stub: () => unknown): unknown =>
    asText(value).length <= characters ? value : stub();
  return [
    () => showEach(([whole]) => whole()),
    () => showEach(([whole, stub]) => unlessLonger(whole(), 8000, stub)),
    () => showEach(([whole, stub]) => unlessLonger(whole(), 400, stub)),
    () => showEach(([whole, , bareStub]) => unlessLonger(whole(), 50, bareStub)),
  ];
}
