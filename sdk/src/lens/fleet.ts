export * from "../core/lens/fleet.ts";
