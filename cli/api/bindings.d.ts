// The queries' types lead to the store's. The whole of the Workers types would replace Node's own, such as Buffer.
type D1Database = import("@cloudflare/workers-types/index.ts").D1Database;
type D1Result<Row = unknown> = import("@cloudflare/workers-types/index.ts").D1Result<Row>;
type R2Bucket = import("@cloudflare/workers-types/index.ts").R2Bucket;
type Queue = import("@cloudflare/workers-types/index.ts").Queue;
type KVNamespace = import("@cloudflare/workers-types/index.ts").KVNamespace;
type RateLimit = import("@cloudflare/workers-types/index.ts").RateLimit;
