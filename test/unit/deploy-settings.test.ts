import { expect, test } from "vitest";
import { withSafeDefaults } from "../../cli/deploy/settings.ts";

test("the settings that a user's file states are kept", () => {
  const config = {
    preview_urls: true,
    limits: { cpu_ms: 60_000 },
    observability: { enabled: true, redact_query_string: false, logs: { invocation_logs: true } },
  };
  expect(withSafeDefaults(config)).toEqual(config);
});

test("a table that is there is filled in, and logs that were off stay off", () => {
  expect(withSafeDefaults({ limits: { subrequests: 5000 } })).toEqual({
    preview_urls: false,
    limits: { cpu_ms: 30_000, subrequests: 5000 },
    observability: { enabled: false, redact_query_string: true, logs: { invocation_logs: false } },
  });
});
