// Every other test relies on these limits being enforced.
import { expect, test } from "vitest";
import { Service } from "../support/service.ts";

test("the tests' bindings refuse what Cloudflare would, and that fails the file", async () => {
  const service = await new Service().start({ modules: { "index.js": "test/support/greedy-worker.js" } });
  const tryTo = async (action, amount) => (await service.fetch(`/?${action}=${amount}`)).text();
  for (const [action, most, refusal] of [
    ["queries", 1000, "Too many API requests"],
    ["subrequests", 10_000, "Too many subrequests"],
    ["value", 2_000_000, "too big"],
    ["row", 2_000_000, "too big"],
    ["writes", 1, "429"],
  ]) {
    expect([action, await tryTo(action, most), await tryTo(action, most + 2)]).toEqual([
      action,
      "done",
      expect.stringContaining(refusal),
    ]);
  }
  await expect(service.stop()).rejects.toThrow("Cloudflare's limits were passed");
});
