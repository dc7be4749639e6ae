import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { NoRoom, Reservation } from "../../worker/admission.ts";

const MB = 2 ** 20;
let made;

beforeEach(() => {
  made = [];
  vi.useFakeTimers();
});
afterEach(() => {
  for (const reservation of made) reservation.release();
  vi.useRealTimers();
});

/** The reservation of a post of so many MB. */
function post(size) {
  const reservation = new Reservation();
  made.push(reservation);
  reservation.need("body", size * MB);
  return reservation;
}

function refusalOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
}

test("large work is admitted while it fits, and again once room is released", () => {
  const first = post(5);
  post(5);
  expect(refusalOf(() => post(5))).toMatchObject({ code: "unavailable", status: 503, retryAfterSeconds: 2 });
  first.release();
  expect(() => post(5)).not.toThrow();
});

test("small work passes however full the isolate is", () => {
  post(100);
  expect(() => Array.from({ length: 100 }, () => post(1))).not.toThrow();
});

test("large work passes if it is the only large work, whatever its size", () => {
  for (let count = 0; count < 20; count++) post(1);
  expect(() => post(100).need("parsedRequest", 12 * MB)).not.toThrow();
});

test("small work counts against a second piece of large work", () => {
  post(5);
  post(1);
  post(1);
  expect(() => post(5)).toThrow(NoRoom);
});

test("a use counts at its peak, and different uses add up", () => {
  post(5);
  const reader = post(0);
  for (let step = 0; step < 100; step++) reader.need("parsedRequest", 8 * MB);
  expect(() => reader.need("rebuiltRequest", 8 * MB)).toThrow(NoRoom);
});

test("admitted work goes on while it needs no more", () => {
  const [first] = [post(5), post(5)];
  for (let count = 0; count < 20; count++) post(1);
  expect(() => first.need("body", 5 * MB)).not.toThrow();
});

test("of two that grow together, one gets through", () => {
  const [first, second] = [post(5), post(5)];
  expect(() => first.need("body", 10 * MB)).toThrow(NoRoom);
  expect(() => second.need("body", 10 * MB)).not.toThrow();
});

test("a reservation that is never released expires, within five waits of a caller who does as told", () => {
  post(10);
  const waits = [];
  for (let refusal = refusalOf(() => post(10)); refusal && waits.length < 9; refusal = refusalOf(() => post(10))) {
    waits.push(refusal.retryAfterSeconds);
    vi.advanceTimersByTime(1000 * refusal.retryAfterSeconds);
  }
  expect(waits).toEqual([2, 2, 4, 8, 14]);
});

test("a reservation that is in use does not expire", () => {
  const long = post(10);
  for (let turn = 0; turn < 5; turn++) {
    vi.advanceTimersByTime(20_000);
    long.need("pack", 1);
  }
  expect(() => post(10)).toThrow(NoRoom);
});
