// LangSmith's other way to flush. It costs the caller less time and uploads less, for more CPU.
import { setTimeout } from "node:timers/promises";
import { Client } from "langsmith";
import { wrapOpenAI } from "langsmith/wrappers/openai";

const langsmith = new Client({ manualFlushMode: true });

export const begin = (client, id) => ({
  client: wrapOpenAI(client, { client: langsmith, metadata: { thread_id: id } }),
  // A run's end is queued in the background. `awaitPendingTraceBatches` waits for it in the same way.
  flush: () => setTimeout(1).then(() => langsmith.flush()),
});
