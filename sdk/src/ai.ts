export { gatewayFetch } from "./ai-gateway.ts";
export { wrapTools } from "./ai-tools.ts";
