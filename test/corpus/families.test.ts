// Each family of fault, planted in the recorded runs, in every wire format that can have it.
import { describe, expect, test } from "vitest";
import { analyse } from "../support/analyse.ts";
import { runs } from "../support/corpus.ts";
import { FAMILIES, thinking } from "../support/families.ts";
import { ALL_FORMS } from "../support/forms.ts";
import { batchOf, callsOf } from "../support/replay.ts";

/** A fault is planted in the first of these steps that lends itself to it. */
const STEPS = [2, 3, 4, 5, 6, 7, 8];
const recorded = runs();

const brief = ({ cause, step_index, severity }) => `${cause} (${severity}) at ${step_index}`;

describe.each(Object.entries(ALL_FORMS))("as %s", (_name, form) => {
  const cases = recorded.map((run) => ({ id: run.id, calls: callsOf(run, form).slice(0, STEPS.at(-1) + 1) }));
  const alarmsOf = async (calls) => (await analyse(batchOf("planted", calls, form))).alarms;

  test("the runs raise no alarm, with signed reasoning or without", async () => {
    const raised = [];
    for (const { id, calls } of cases) {
      const alarms = [...(await alarmsOf(calls)), ...(await alarmsOf(thinking(calls)))];
      raised.push(...alarms.map((alarm) => `${id}: ${brief(alarm)}`));
    }
    expect(raised).toEqual([]);
  });

  const possible = Object.entries(FAMILIES).filter(([, { needs }]) => !needs || form[needs]);
  test.each(possible)("%s is the first cause, at its step", async (_fault, { cause, severity, plant }) => {
    const wrong = [];
    let planted = 0;
    for (const { id, calls } of cases) {
      const k = STEPS.find((step) => step < calls.length && plant(calls, step));
      if (k === undefined) continue;
      planted++;
      const alarms = await alarmsOf(plant(calls, k));
      const [first] = alarms;
      const isRight =
        first?.cause === cause && first.step_index === k && first.severity === (severity ?? first.severity);
      if (!isRight) wrong.push(`${id} at ${k}: ${alarms.map(brief).join(", ")}`);
    }
    expect(planted).toBeGreaterThanOrEqual(3);
    expect(wrong).toEqual([]);
  });
});
