// The reply of Ollama's own /api/chat. The request that it answers is read as Chat Completions.
import type { ReplyFormat } from "../format.ts";
import { count } from "../json.ts";
import { ownsReply, readReply } from "./reply.ts";
import { foldStream } from "./stream.ts";

export const ollamaChat: ReplyFormat = {
  name: "ollama-chat",
  ownsReply,
  readReply,
  foldStream,
  readUsage: (_usage, body) => ({ prompt: count(body.prompt_eval_count), completion: count(body.eval_count) }),
  streamsAsLines: true,
};
