import { Client } from "langsmith";
import { wrapOpenAI } from "langsmith/wrappers/openai";

const langsmith = new Client();

export const begin = (client, id) => ({
  client: wrapOpenAI(client, { client: langsmith, metadata: { thread_id: id } }),
  flush: () => langsmith.awaitPendingTraceBatches(),
});
