// Every entry of the SDK, from both packages, as each kind of project loads it.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { usePacked } from "../support/packed.ts";

const subPaths = (folder, prefix) =>
  Object.keys(JSON.parse(readFileSync(`${folder}/package.json`, "utf8")).exports).map((path) =>
    path.replace(prefix, "."),
  );

test("ctxtrail/sdk has the sub-paths of @ctxtrail/sdk", () => {
  expect(subPaths(".", "./sdk")).toEqual(subPaths("sdk", "."));
});

describe.each([
  ["@ctxtrail/sdk", "sdk"],
  ["ctxtrail/sdk", "."],
])("%s", (name, source) => {
  const { manifest, entries, add, node, write } = usePacked(source);
  beforeAll(() => Object.keys(manifest.peerDependencies).forEach(add));

  async function compareLoaders(flags) {
    const script = `(async () => {
      for (const entry of ${JSON.stringify(entries)}) {
        const [required, imported] = [require(entry), await import(entry)];
        const names = [required, imported].map((module) => Object.keys(module).sort());
        console.log(JSON.stringify({ entry, names, isOneCopy: names[1].every((key) => required[key] === imported[key]) }));
      }
    })()`;
    const { code, stdout, stderr } = await node([...flags, "--input-type=commonjs", "--eval", script]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    const loaded = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(loaded.map(({ entry }) => entry)).toEqual(entries);
    for (const { entry, names } of loaded) expect(names[0], entry).toEqual(names[1]);
    expect(loaded[0].names[0]).toEqual(["startTrace"]);
    return new Set(loaded.map(({ isOneCopy }) => isOneCopy));
  }

  test("require and import share one copy of each entry", async () => {
    expect(await compareLoaders([])).toEqual(new Set([true]));
  });

  test("a loader that cannot require an ES module gets CommonJS", async () => {
    expect(await compareLoaders(["--no-experimental-require-module"])).toEqual(new Set([false]));
  });

  test.each([
    ["node16", "node16"],
    ["nodenext", "nodenext"],
    ["preserve", "bundler"],
  ])("types resolve from ESM and CommonJS with module %s and resolution %s", async (module, moduleResolution) => {
    const code = `${entries.map((entry, index) => `export * as entry${index} from "${entry}";`).join("\n")}
      import { startTrace } from "${name}";
      export const double: (n: number) => number = startTrace({}).tool("double", (n: number) => 2 * n);
      // @ts-expect-error
      startTrace({ agent: 1 });`;
    const files = ["agent.mts", "agent.cts"];
    for (const file of files) write(file, code);
    const compilerOptions = { module, moduleResolution, target: "es2022", strict: true, noEmit: true, types: [] };
    write("tsconfig.json", JSON.stringify({ compilerOptions, files }));
    expect(await node([resolve("node_modules/.bin/tsc")])).toEqual({ code: 0, stdout: "", stderr: "" });
  });
});
