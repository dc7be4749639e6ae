// Gives a configuration the analysis queue, which a file from 0.1.0 lacks.
import type { Config } from "./config.ts";

export const QUEUE_BINDING = "ANALYSIS_QUEUE";

/** What the package's wrangler.toml calls it, and so every copy of that file too. */
const PACKAGED_NAME = "ctxtrail-analysis";

/** One message can stand for all the work that an invocation has room for. */
const CONSUMER_SETTINGS = { max_batch_size: 1, max_batch_timeout: 0 };

/** Without this flag, the next message would wait while an alert waits for its receiver. */
const NO_WAITING = "queue_consumer_no_wait_for_wait_until";

/**
 * A queue has only one consumer, so two deployments on one account must not share one. It is therefore named after the
 * Worker, unless the user chose a name. Their other queues and their settings stay.
 */
export function withAnalysisQueue(config: Config): Config {
  const { producers = [], consumers = [] } = config.queues ?? {};
  const producer = producers.find(({ binding }) => binding === QUEUE_BINDING);
  const statedName = producer?.queue ?? PACKAGED_NAME;
  const queue = statedName === PACKAGED_NAME ? `${config.name}-analysis` : statedName;
  const consumer = consumers.find((each) => each.queue === statedName || each.queue === queue);
  return {
    ...config,
    compatibility_flags: [...new Set([...(config.compatibility_flags ?? []), NO_WAITING])],
    queues: {
      ...config.queues,
      producers: [...producers.filter((each) => each !== producer), { ...producer, binding: QUEUE_BINDING, queue }],
      consumers: [...consumers.filter((each) => each !== consumer), { ...CONSUMER_SETTINGS, ...consumer, queue }],
    },
  };
}
