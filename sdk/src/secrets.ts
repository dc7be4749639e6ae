export { redactSecrets } from "./integrations/secrets.ts";
