import { inspect } from "node:util";
import { expect, test } from "vitest";
import { Comparable, compareResult } from "../../worker/analysis/tools/result-match.ts";
import { prose } from "../support/chat.ts";

function verdict(returned, shown) {
  const found = compareResult(new Comparable(returned), new Comparable(shown));
  return found.cut?.strategy ?? found.kind;
}

const order = {
  id: "A-1042",
  note: 'Grüße "quoted"\nnext <line>',
  price: 49.5,
  gift: false,
  coupon: null,
  items: [{ sku: "K-1" }, { sku: "L-2" }],
};
const json = JSON.stringify(order);
const long = prose("long", 3000);
const log = Array.from({ length: 80 }, (_, line) => `2026-12-25 INFO worker handled request ${line}`).join("\n");
const rows = Array.from({ length: 30 }, (_, id) => ({ id, name: prose(id, 20), city: prose(`c${id}`, 10) }));

test.each([
  ["compact JSON", order, json],
  ["indented JSON", order, JSON.stringify(order, null, 2)],
  ["ASCII escapes", order, json.replace("ü", "\\u00fc").replace("ß", "\\u00df")],
  ["sorted keys, without nulls", order, JSON.stringify(order, ["gift", "id", "items", "note", "price", "sku"])],
  ["JSON encoded twice", order, JSON.stringify(json)],
  ["an envelope", order, JSON.stringify({ ok: true, data: order })],
  ["content parts", order, JSON.stringify([{ type: "text", text: json }])],
  ["an MCP result's text", { content: [{ type: "text", text: long }], isError: false }, long],
  ["Python's spelling", order, inspect(order).replace("false", "False").replace("null", "None")],
  ["a table", rows, rows.map((row) => `| ${Object.values(row).join(" | ")} |`).join("\n")],
  ["tags and a note", long, `<result tool="read">\n${long}\n</result>\nBe careful.`],
  ["the one field of an envelope", { stdout: long, stderr: "", status: "ok" }, long],
  ["other line ends, without colours", "\u001b[31mfailed\u001b[0m\r\n3 tests\r\n", "failed\n3 tests"],
  ["a number in a sentence", 42, "The answer is 42."],
  ["words for nothing", "", "Command ran with no output."],
  ["words for true", true, "Saved."],
  [
    "numbered lines",
    log,
    log
      .split("\n")
      .map((line, at) => `${at + 1}\t${line}`)
      .join("\n"),
  ],
  ["words for an empty list", [], "No orders found."],
])("%s is no fault", (_name, returned, shown) => {
  expect(verdict(returned, shown)).toMatch(/^(same|not_compared)$/);
});

test.each([
  ["tail-cut", long, long.slice(0, 1000)],
  ["tail-cut", long, long.slice(0, -3)],
  ["tail-cut", long, long.slice(0, 8)],
  ["tail-cut", long, `Output:\n${long.slice(0, 1000)}\n[truncated 2000 characters]`],
  ["tail-cut", order, json.slice(0, 60)],
  ["tail-cut", log, log.split("\n").slice(0, 10).join("\n")],
  ["tail-cut", rows, JSON.stringify(rows.slice(0, 5), null, 2)],
  ["head-cut", long, long.slice(-1000)],
  ["head-cut", log, `…${log.split("\n").slice(-10).join("\n")}`],
  ["middle-out", long, long.slice(0, 500) + long.slice(-500)],
  ["middle-out", log, `${log.slice(0, 500)}\n... 50 lines omitted ...\n${log.slice(-500)}`],
  ["placeholder", long, "[result removed to save space]"],
  ["placeholder", long, ""],
  ["summarized", long, "Summary: it is all nonsense."],
  ["unknown", rows, JSON.stringify(rows, ["id", "name"])],
  ["different", long, prose("other", 1000)],
  ["different", 5, "15"],
  ["different", 5, "5.99"],
  ["different", 42, "-42"],
  ["different", "approved", "not approved"],
  ["different", false, "true"],
  ["different", [], JSON.stringify(rows)],
  ["different", { balance: 0 }, '{"balance":500}'],
  ["different", { order: "A1234", refundable: false }, '{"result":{"order":"A1234","refundable":true}}'],
  ["different", { from: "alice", to: "bob" }, '{"result":{"from":"bob","to":"alice"}}'],
  ["different", { ok: true, id: "A-1" }, '{"ok":false,"id":"A-1"}'],
  ["different", order, json.replace("49.5", "94.5")],
  ["different", { user: "ann", balance: 1200, currency: "EUR" }, '{"user":"bob","balance":7,"currency":"EUR"}'],
])("%s, case %#", (expected, returned, shown) => {
  expect(verdict(returned, shown)).toBe(expected);
});
