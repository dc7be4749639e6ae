export * from "../integrations/lens-otel.ts";
