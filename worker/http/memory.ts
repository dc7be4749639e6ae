import type { MiddlewareHandler } from "hono";
import { Reservation } from "../admission.ts";

declare module "hono" {
  interface ContextVariableMap {
    memory: Reservation;
  }
}

/** Gives a request one reservation for all that it does, so that it is never refused room on its own account. */
export const reserveMemory: MiddlewareHandler = async (c, next) => {
  const memory = new Reservation();
  c.set("memory", memory);
  try {
    await next();
  } finally {
    memory.release();
  }
};
