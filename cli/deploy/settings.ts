// The settings that a deployment needs whether or not the user's own wrangler.toml has them.
import type { Config } from "../config.ts";

/** The paid plan's own default. It is stated because the free plan, which cannot run the service, refuses any limit. */
const CPU_MS = 30_000;

/** Fills in what `config` is silent about. A value that it sets stays. */
export function withSafeDefaults(config: Config): Config {
  // wrangler refuses an [observability] table that does not say whether it is on, and takes a missing one for off.
  const observability = config.observability ?? { enabled: false };
  return {
    // A preview URL serves an old version on live data, with its old secrets, so a replaced owner's key would still work.
    preview_urls: false,
    ...config,
    limits: { cpu_ms: CPU_MS, ...config.limits },
    // A URL can hold a search text or an authorization code.
    observability: {
      redact_query_string: true,
      ...observability,
      logs: { invocation_logs: false, ...observability.logs },
    },
  };
}
