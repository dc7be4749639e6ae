const MB = 2 ** 20;

/** Every limit that a user can meet. docs/limits.md says what happens past each. */
export const LIMITS = {
  postBytes: 10 * MB,
  postRecords: 2000,
  /** Spans, or lines or items of an import. */
  postItems: 100_000,
  /** Any other body. */
  formBytes: MB,
  databaseBytes: 10e9,
  /** Shared databases. This many full ones are the 1 TB that an account may hold. */
  databases: 100,
  requestBytes: 32 * MB,
  analysedBytes: 12 * MB,
  analysedBlocks: 25_000,
  traceSteps: 10_000,
  /** Tool calls, tags, gaps and feedback together. */
  traceEvents: 50_000,
  /** Of feedback. At three bytes a character, and sent twice, a comment still fits in an MCP result. */
  commentLength: 5000,
  jsonDepth: 200,
  /** Objects and arrays in one text. Each takes up to 85 bytes of memory, and as little as one of text. */
  jsonContainers: 600_000,
  /** Of each step in an HTML export. A row takes about 3 KB of memory while it is written. */
  fileBlocks: 5000,
  resourceBytes: MB,
  idLength: 200,
  metadataKeys: 100,
  metadataValueLength: 1000,
  /** Of one key, beside its first. A trace is found by each, and statistics tell them apart. */
  laterMetadataValues: 10,
  /** Of one project. */
  alerts: 20,
  alertRules: 10,
  /** Of one alert and type of rule. */
  alertMessagesAnHour: 20,
  resultBytes: 50_000,
  smallestResultBytes: 500,
  /** The largest page that the HTTP routes give. */
  largestResultBytes: 4 * MB,
} as const;
