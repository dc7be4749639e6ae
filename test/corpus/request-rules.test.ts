// The providers' rules, held against requests that those providers really accepted and refused.
import { expect, test } from "vitest";
import { parseRequest } from "../../worker/formats/parse.ts";
import { formatOf } from "../../worker/formats/registry.ts";
import { conversations } from "../support/corpus.ts";

const OWN_HOST = /^(api\.(openai|anthropic)\.com|.*googleapis\.com|bedrock-runtime\..*)$/;

function brokenRules(isWanted) {
  const exchanges = conversations().flatMap(({ id, exchanges }) => exchanges.map((each) => ({ id, ...each })));
  const chosen = exchanges.filter((each) => OWN_HOST.test(new URL(each.url).hostname) && isWanted(each));
  expect(chosen.length).toBeGreaterThan(0);
  return chosen.flatMap(({ id, url, request_body }) => {
    const request = parseRequest(Buffer.from(request_body), url);
    return formatOf(request)
      .checkRequest(request)
      .map(({ rule, path }) => `${rule} at ${path} in ${id}`);
  });
}

test("a request that a format's own provider accepted breaks none of its rules", () => {
  expect(brokenRules(({ status }) => status === 200)).toEqual([]);
});

test("of the refused requests, only the one that was refused for its form breaks one", () => {
  expect(brokenRules(({ status }) => status >= 400)).toEqual([
    expect.stringMatching(/^unknown_role at contents\[0]\.role/),
  ]);
});
