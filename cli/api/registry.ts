import type * as Registry from "../../worker/queries/registry.ts";

/**
 * The definitions of the service's queries. They bring their schemas and all of the analysis with them, so they are
 * loaded only when a command needs one. Import nothing but types from that module anywhere else.
 */
export const loadRegistry = (): Promise<typeof Registry> => import("../../worker/queries/registry.ts");
