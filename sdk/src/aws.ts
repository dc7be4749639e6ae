export { wrapBedrock } from "./integrations/bedrock.ts";
