// Debris is text that no author meant to send. Each file in this folder recognises one kind.
import type { Cause } from "../findings/catalogue.ts";
import type { Severity } from "../findings/severity.ts";

export interface Debris {
  cause: Cause;
  severity: Severity;
  /** What is wrong, as the rest of a sentence that starts with the block, such as "A tool result". */
  predicate: string;
  /** Where in the block's text it starts. */
  at: number;
  /** An estimate of the tokens that it wastes. */
  tokens?: number;
}
