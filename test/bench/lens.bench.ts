import { expect, test } from "vitest";
import { ContextLens } from "../../sdk/dist/lens/index.js";
import { prose } from "../support/chat.ts";
import { median } from "../support/measure.ts";

const ROUNDS = 21;
const texts = Array.from({ length: 5001 }, (_, at) => prose(at, 400));

function time(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

function round(segments) {
  const lens = new ContextLens({ capacity: 100 * segments });
  lens.setTask(texts[0]);
  let plan;
  const times = {
    "add, each":
      time(() => texts.slice(0, segments).forEach((text, at) => lens.add(text, { id: `s${at}` }))) / segments,
    "first assess": time(() => lens.assess()),
    "assess after an add": (lens.add(texts[segments]), time(() => lens.assess())),
    plan: time(() => (plan = lens.planEviction({ targetUtilization: 0.5 }))),
    replace: time(() => lens.replace("s7", prose("other", 400))),
    compact: time(() => lens.compact("s8", "short")),
    evict: time(() => lens.evict("s9")),
    restore: time(() => lens.restore("s9")),
  };
  expect(plan.candidateCount).toBeGreaterThan(0);
  return times;
}

test("the lens, on segments of 400 characters", () => {
  const [small, large] = [500, 5000].map((segments) => Array.from({ length: ROUNDS }, () => round(segments)));
  const rows = Object.keys(small[0]).map((name) => {
    const [a, b] = [small, large].map((rounds) => median(rounds.map((each) => each[name])));
    return [
      name,
      {
        "500, cold (ms)": +small[0][name].toFixed(2),
        "500 (ms)": +a.toFixed(2),
        "5,000 (ms)": +b.toFixed(2),
        times: +(b / a).toFixed(1),
      },
    ];
  });
  console.table(Object.fromEntries(rows));
  expect(rows).toHaveLength(8);
});
