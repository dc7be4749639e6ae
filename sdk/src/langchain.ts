export { callbackHandler } from "./integrations/langchain/handler.ts";
