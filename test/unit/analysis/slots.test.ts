import { expect, test } from "vitest";
import { foldNamesAndNumbers, foldSlots } from "../../../worker/analysis/prompts/slots.ts";

test.each([
  ["The time is 2026-12-01T09:00:00.000Z.", "The time is 2027-01-05T17:30:12.004Z."],
  ["Today is Monday, March 3, 2025 at 9:30 AM.", "Today is Friday, July 18, 2025 at 11:05 PM."],
  ["Rules.\n- **Customer name**: Ada Byrne\nMore.", "Rules.\n- **Customer name**: Bo\nMore."],
  ["Address: 12 High Street, Leeds", "Address: 4 rue de Lyon, Paris"],
  ["You are talking to Ada Byrne (ada@example.com).", "You are talking to Bo (bo.c@example.org)."],
  ["<working_memory_data>\nNone yet.\n</working_memory_data>", "<working_memory_data>if a < b</working_memory_data>"],
  [
    "<documents><document>A</document></documents>",
    "<documents><document>B</document><document>C</document></documents>",
  ],
  ["<context></context> Be brief.", "<context>Order 7.</context> Be brief."],
])("%j and %j are one prompt", (a, b) => {
  expect(foldSlots(a)).toBe(foldSlots(b));
});

test.each([
  ["Response time: keep it under a minute.", "Response time: take as long as you need."],
  ["## User Hints", "## User Corrections"],
  ["Read the <context> tags. Be brief. <context>A</context>", "Read the <context> tags. Be kind. <context>A</context>"],
  ["<env>A</env> Be brief. <env>B</env>", "<env>A</env> Be kind. <env>B</env>"],
  ["<memory_instructions>Save often.</memory_instructions>", "<memory_instructions>Never save.</memory_instructions>"],
  ["Refund at most 50 euros.", "Refund at most 100 euros."],
])("%j and %j are two", (a, b) => {
  expect(foldSlots(a)).not.toBe(foldSlots(b));
});

test("a metadata value is folded where it was filled in, and not where the author wrote the same", () => {
  const rules = "1.1 Provide a refund to Pro customers, within Zone 12.";
  for (const value of ["Pro", "1.1", "Zone 1"]) expect(foldSlots(rules, [value])).toBe(rules);
  expect(foldSlots("Serve Acme Ltd Europe.", ["Acme Ltd", "Acme Ltd Europe"])).toBe(
    foldSlots("Serve Bo & Co.", ["Bo & Co"]),
  );
});

test("prompts that differ in a path or a repository are of one family", () => {
  const familyOf = (name) => foldNamesAndNumbers(foldSlots(`You work on the ${name} project.`));
  expect(new Set(["django/django", "pytest-dev/pytest", "/srv/shop"].map(familyOf)).size).toBe(1);
});
