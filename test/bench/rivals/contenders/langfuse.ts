import { observeOpenAI } from "@langfuse/openai";
import { LangfuseSpanProcessor } from "@langfuse/otel";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const processor = new LangfuseSpanProcessor();
new NodeTracerProvider({ spanProcessors: [processor] }).register();

export const begin = (client, id) => ({
  client: observeOpenAI(client, { sessionId: id }),
  flush: () => processor.forceFlush(),
});
