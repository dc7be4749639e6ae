import { expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

/** Node cannot open a pseudo-terminal, so the command's own streams are made to pass for one. */
const PRELOAD = `
  import { WriteStream } from "node:tty";
  const { cursorTo, clearLine } = WriteStream.prototype;
  Object.assign(process.stderr, { isTTY: true, columns: 80, cursorTo, clearLine });
  process.stdin.isTTY = true;`;
const env = { NO_COLOR: "1", NODE_OPTIONS: `--import data:text/javascript,${encodeURIComponent(PRELOAD)}` };
const CLEAR = "\u001b[1G\u001b[2K";

test("delete asks about a trace that is not named whole, and only a yes erases it", async () => {
  await service.store(new Run("doomed").step([user("Hi")], assistant("Hello")).batch);
  for (const input of ["\n", "no\n", "yesterday\n"]) {
    const { code, err } = await cli.run(["delete", "doo"], { env, input });
    expect(code).toBe(1);
    expect(err).toMatch(/erase the trace doomed \(1 step\) for good\. Go on\? \[y\/N\][^]*Nothing was changed/);
  }
  expect((await cli.run(["delete", "doo"], { env, input: "Y\n" })).out).toContain("Erased doomed");
  expect((await cli.run(["show", "doomed"])).code).toBe(1);
});

test("export and import draw a bar on a terminal, and clear it", async () => {
  const run = new Run("moving");
  for (let turn = 0; turn < 400; turn++) run.step([user(`Question ${turn}`)], assistant("Answer"));
  await service.store(run.batch);
  const exported = await cli.run(["export", "moving", "-o", "moving.jsonl"], { env });
  expect(exported.err).toContain(`▏ 0 of 400 steps${CLEAR}`);
  const imported = await cli.run(["import", "moving.jsonl"], { env });
  expect(imported.err).toContain(`▕${"█".repeat(12).padEnd(24)}▏ 200 of 400 records${CLEAR}`);
  expect((await cli.run(["import", "moving.jsonl"])).err).toBe("");
});
