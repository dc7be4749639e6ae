export { gatewayFetch } from "./integrations/ai/gateway.ts";
export { wrapTools } from "./integrations/ai/tools.ts";
