// Workers AI's plain reply. Its usage, and the request that it answers, are read as Chat Completions.
import type { ReplyFormat } from "../format.ts";
import { ownsReply, readReply } from "./reply.ts";
import { foldStream } from "./stream.ts";

export const workersAi: ReplyFormat = {
  name: "workers-ai",
  modelPaths: [/\/(@(?:cf|hf)\/.+)$/],
  ownsReply,
  readReply,
  foldStream,
};
