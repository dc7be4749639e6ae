import { diagnosticSnapshot, evictionPlan, qualityReport } from "./reports.ts";
import { faultsOf, type Schema } from "./schema.ts";

const document = (title: string, schema: Schema): Schema & { $schema: string; title: string } => ({
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title,
  ...schema,
});

/** JSON Schemas of the lens's reports, which are plain JSON. */
export const schemas = {
  qualityReport: document("QualityReport", qualityReport),
  evictionPlan: document("EvictionPlan", evictionPlan),
  diagnosticSnapshot: document("DiagnosticSnapshot", diagnosticSnapshot),
};

/** Checks a report that was stored or sent. Each issue starts with its place. */
export function validate(kind: keyof typeof schemas, report: unknown): { valid: boolean; issues: string[] } {
  const issues = faultsOf(schemas[kind], report, kind);
  return { valid: issues.length === 0, issues };
}
