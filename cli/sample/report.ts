// Prints what the running service says of the sample's trace.
import type { Mcp } from "../mcp-client.ts";
import { inert } from "../terminal.ts";

interface Step {
  step_index: number;
  user_text?: string;
  reply?: string;
  tools?: string[];
}

interface Finding {
  type: string;
  step_index: number;
  severity: string;
  detail: string;
  evidence?: { tool?: string; before?: string; after?: string };
  remedy?: string;
}

export async function printFindings(mcp: Mcp, traceId: string): Promise<void> {
  const args = { trace_id: traceId };
  const { steps } = await mcp.call<{ steps: Step[] }>("get_trace", args);
  console.log(`\nget_trace ${traceId}`);
  for (const { step_index: index, user_text: user, reply, tools } of steps) {
    if (user) console.log(`  customer  ${inert(user)}`);
    console.log(`  step ${index}    ${inert(reply ?? `calls ${tools?.join(", ")}`)}`);
  }

  const { causes } = await mcp.call<{ causes: Finding[] }>("explain_trace", { ...args, max_bytes: 20_000 });
  console.log("\nexplain_trace");
  for (const { type, step_index: index, severity, detail, evidence = {}, remedy } of causes) {
    console.log(
      `  step ${index}    ${type} (${severity})${evidence.tool ? ` in ${inert(evidence.tool)}` : ""}\n    ${detail}`,
    );
    if (evidence.before !== undefined) console.log(`    was  ${inert(evidence.before)}`);
    if (evidence.after !== undefined) console.log(`    now  ${inert(evidence.after)}`);
    console.log(`    fix  ${remedy}`);
  }
}
