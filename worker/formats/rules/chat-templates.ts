// The order of roles that the chat templates of open models insist on. A request does not say which template its host
// uses, so a breach counts only where the host's own words name it.
import type { Block } from "../types.ts";
import { brokenIf, type BrokenRule } from "./catalogue.ts";

export function checkTemplateOrder(blocks: Block[]): BrokenRule[] {
  const inMessages = blocks.filter(({ message, kind }) => message !== undefined && kind !== "tool_schema");
  const openers = inMessages.filter(({ message }, index) => message !== inMessages[index - 1]?.message);
  const firstTurn = openers.find(({ role }) => role !== "system");
  return openers.flatMap((block, index) => {
    const { role, path } = block;
    const previous = openers[index - 1]?.role;
    return [
      ...brokenIf(role === previous && (role === "user" || role === "assistant"), "same_role_twice", path),
      ...brokenIf(block === firstTurn && role === "assistant", "opens_without_user", path),
      ...brokenIf(index === openers.length - 1 && role === "assistant", "ends_without_input", path),
      ...brokenIf(role === "system" && index > 0, "system_not_first", path),
      ...brokenIf(role === "user" && previous === "tool", "user_after_result", path),
    ];
  });
}
