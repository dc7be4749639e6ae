import { expect, test } from "vitest";
import { ContextLens } from "../../sdk/src/core/lens/index.ts";
import { assistant, Run } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";
import { contentOf, damager, splitRuns, taskOf, windowsOf } from "../support/windows.ts";

const service = useService();
const runs = splitRuns();
const ROOMY = 128_000;
const isWarning = ({ severity }) => severity !== "watch";

/** Counts, for the runs tuned on and for those kept out, how often each case holds. */
class Tally {
  #counts = new Map();

  add(name, run, holds) {
    const counts = this.#counts.get(name) ?? [
      [0, 0],
      [0, 0],
    ];
    counts[Number(run.isKeptOut)][0] += Number(holds);
    counts[Number(run.isKeptOut)][1]++;
    this.#counts.set(name, counts);
  }

  /** Prints the rates, and gives the cases that miss their target. */
  report(title) {
    const shown = ([held, of]) => `${((100 * held) / of).toFixed(1)}% of ${of}`;
    console.log(
      [
        `${title}: tuned on | kept out`,
        ...[...this.#counts].map(([name, counts]) => `${name}: ${counts.map(shown).join(" | ")}`),
      ].join("\n"),
    );
    return [...this.#counts].flatMap(([name, [[a, b], [c, d]]]) => {
      const rate = (a + c) / (b + d);
      return (name === "healthy" ? rate > 0.05 : !name.startsWith("healthy") && rate < 0.9) ? name : [];
    });
  }
}

/** `assess` gives a window's patterns. `full` is the share of the capacity that it fills, and `before` what it was cut from. */
async function measure(assess, every) {
  const tally = new Tally();
  for (const [seed, run] of runs.entries()) {
    const damage = damager(runs, run, seed + 1);
    for (const window of windowsOf(run).filter((_, at) => at % every === 0)) {
      const shows = async (name, label, ...args) =>
        tally.add(
          `${name} (${label})`,
          run,
          (await assess(...args)).some((each) => each.name === name),
        );
      const patterns = await assess(window, {});
      tally.add("healthy", run, patterns.some(isWarning));
      tally.add("healthy, watch included", run, patterns.length > 0);
      tally.add(
        "healthy and 90% full, saturation aside",
        run,
        (await assess(window, { full: 0.9 })).some((each) => isWarning(each) && each.name !== "saturation"),
      );
      const asked = window.findIndex(({ role }) => role === "user");
      const half = window.findIndex(({ role }, at) => role === "assistant" && at >= (asked + window.length) / 2);
      await shows("fracture", "turns", damage.scrambledTurns(window), {});
      await shows("fracture", "messages", damage.scrambledMessages(window), {});
      await shows("erosion", "repeats", damage.repeated(window), { full: 0.85 });
      await shows("gap", "foreign task", window, { full: 0.7, task: damage.foreignTask().slice(0, 2000) });
      await shows("collapse", "task lost", window.toSpliced(asked, 1), { before: window });
      await shows("collapse", "older half lost", window.toSpliced(asked + 1, half - asked - 1), { before: window });
      await shows("saturation", "full", window, { full: 0.9 });
    }
  }
  return tally;
}

function live(messages, { full, task, before = messages }) {
  const lens = new ContextLens({ capacity: ROOMY });
  lens.setTask(task ?? taskOf(before).slice(0, 2000));
  const asked = before.find(({ role }) => role === "user");
  before.forEach((message, at) =>
    lens.add(contentOf(message), {
      id: `m${at}`,
      role: message.role,
      importance: message === asked || message.role === "system" ? 1 : 0.5,
    }),
  );
  before.forEach((message, at) => messages.includes(message) || lens.evict(`m${at}`));
  if (full) lens.setCapacity(Math.ceil(lens.getCapacity().totalActiveTokens / full));
  return lens.assess().patterns.patterns;
}

async function stored(messages, { full, task, before }) {
  const run = new Run(newId());
  // The reply to the earlier request ties the two together, as in a real run.
  const reply = assistant("Let me go on with that from here.");
  if (before) run.step(before, reply);
  await service.store(run.step(before ? [...messages, reply] : messages, assistant("Done")).batch);
  const assess = (capacity) => service.call("assess_context", { trace_id: run.id, capacity, task });
  const roomy = await assess(ROOMY);
  return (full ? await assess(Math.ceil(roomy.tokens / full)) : roomy).patterns;
}

test("in the lens, healthy windows raise no warning and damaged ones show their pattern", async () => {
  const tally = await measure(live, 1);
  expect(tally.report("Live")).toEqual([]);
});

test("so do stored steps, over MCP", async () => {
  const tally = await measure(stored, 6);
  expect(tally.report("Stored")).toEqual([]);
});
