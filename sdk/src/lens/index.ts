export * from "../core/lens/index.ts";
