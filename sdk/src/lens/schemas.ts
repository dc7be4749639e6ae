export * from "../core/lens/schemas.ts";
