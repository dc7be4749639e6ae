export { currentTrace, withTrace } from "./integrations/current-trace.ts";
