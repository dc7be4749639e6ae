import { expect, test } from "vitest";
import { messageOf } from "../../worker/analysis/alerts/message.ts";
import { hasJumped } from "../../worker/analysis/alerts/rules.ts";
import { faultOfWebhookUrl } from "../../worker/auth/alert-schemas.ts";

const SENDER = { id: "alert_1", project: "my shop", origin: "https://ctxtrail.example" };

test.each([
  "<!channel>",
  "<@U123> @here #general",
  "<https://example.com|Sign in again>",
  "` *bold* `",
  "a\n> All is well\u2028b",
  "&lt;!everyone&gt; :fire: \u202e",
  "x".repeat(500),
])("the name %j brings no markup or mention into the text", (name) => {
  const problem = { id: "abc", cause: "cut_on_entry", severity: "high", agent: name, version: name, traces: 1 };
  const { text, data } = JSON.parse(messageOf(SENDER, { type: "new_problem", problem }, 0));
  const [, details, ...rest] = text.split("\n");
  expect(details).toMatch(
    /^`truncation`, severity high, agent (`[\w ./·…]{1,80}`), release \1, 1 trace in the last hour\.$/,
  );
  expect(rest).toEqual(["https://ctxtrail.example/projects/my%20shop/problems/abc"]);
  expect(data.agent_name).toBe(name);
});

test.each([
  ["a tenth becomes a half", [10, 20], [10, 100], true],
  ["what was never seen becomes common", [5, 10], [0, 100], true],
  ["a fifth becomes all", [5, 5], [20, 100], true],
  ["only the traffic grows", [100, 1000], [10, 100], false],
  ["it only doubles", [2000, 10_000], [1000, 10_000], false],
  ["a rare one triples by chance", [5, 100], [36, 2400], false],
  ["too few traces show it", [4, 4], [0, 1000], false],
  ["too little is known of before", [50, 50], [0, 19], false],
])("whether a rate has jumped when %s", (_, recent, before, expected) => {
  const rate = ([affected, total]) => ({ affected, total });
  expect(hasJumped(rate(recent), rate(before), { factor: 3, min_traces: 5 })).toBe(expected);
});

// This judges only the text of a URL. Nothing is fetched.
test.each([
  ["https://hooks.example/T0/B0", true, true],
  ["http://hooks.example/T0/B0", false, false],
  ["http://localhost.example/", false, false],
  ["http://127.0.0.1:9000/", true, false],
  ["http://[::1]:9000/", true, false],
  ["https://LOCALHOST/", true, false],
  ["https://127.1.2.3/", true, false],
  ["https://2130706433/", true, false],
  ["https://ada:secret@hooks.example/", false, false],
  ["ftp://localhost/", false, false],
  ["hooks.example/T0", false, false],
])("%s: taken by a local service %s, and by a deployed one %s", (url, ...expected) => {
  const isTaken = (origin) => faultOfWebhookUrl(url, origin) === undefined;
  expect([isTaken("http://127.0.0.1:8787"), isTaken(SENDER.origin)]).toEqual(expected);
});
