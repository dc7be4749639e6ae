// The calls that every contender makes: an agent that reads files, on real prose, code and JSON.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** `history`: turns before the first call. `window`: the most turns in a call. */
export const WORKLOADS = {
  loop: { steps: 50 },
  streamed: { steps: 50, stream: true },
  large: { steps: 10, history: 245 },
  window: { steps: 50, history: 20, window: 20 },
};

const RESULT_CHARACTERS = 3200;
const REPLY_CHARACTERS = 400;
const packages = join(import.meta.dirname, "node_modules");

/** Gives successive slices of the files that match. The lock file pins them, so the text is the same everywhere. */
function reader(files, pattern) {
  const text = files
    .filter((file) => pattern.test(file))
    .map((file) => readFileSync(join(packages, file), "utf8").slice(0, 20_000))
    .join("\n")
    // Some rivals would take inline media out of the text.
    .replaceAll(/^.*base64,.*$/gm, "");
  return (start, length) => {
    if (start + length > text.length) throw new Error(`Too little text matches ${pattern}.`);
    // Through JSON, as an agent gets it, so that a slice is a string of its own.
    return JSON.parse(JSON.stringify(text.slice(start, start + length).toWellFormed()));
  };
}

const lock = JSON.parse(readFileSync(join(packages, "..", "package-lock.json"), "utf8"));
const files = Object.keys(lock.packages)
  .filter((path) => path && !lock.packages[path].optional)
  .map((path) => path.replace("node_modules/", ""))
  .concat("openai/src/lib", "openai/src/core", "openai/src/internal")
  .flatMap((folder) => readdirSync(join(packages, folder)).map((file) => `${folder}/${file}`))
  .toSorted();
const prose = reader(files, /\/README\.md$/);
const code = reader(files, /^openai\/src\/.*\.ts$/);
const json = reader(files, /\/package\.json$/);

const tools = ["read_file", "search", "list_files", "run_tests"].map((name, at) => ({
  type: "function",
  function: {
    name,
    description: prose(5000 + at * 300, 300),
    parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
  },
}));

/** What the model says in a turn, and what the tool then returns: of five results, two prose, two code, one JSON. */
function exchange(turn) {
  const id = `call_${turn}`;
  const call = { id, type: "function", function: { name: "read_file", arguments: `{"path":"src/part-${turn}"}` } };
  const nth = Math.floor(turn / 5);
  const [read, slice] = [
    [prose, 40 + 2 * nth],
    [code, 2 * nth],
    [json, nth],
    [prose, 41 + 2 * nth],
    [code, 1 + 2 * nth],
  ][turn % 5];
  return [
    { role: "assistant", content: prose(10_000 + turn * REPLY_CHARACTERS, REPLY_CHARACTERS), tool_calls: [call] },
    { role: "tool", tool_call_id: id, content: read(slice * RESULT_CHARACTERS, RESULT_CHARACTERS) },
  ];
}

/** Each step's arguments for `chat.completions.create`, and the model's reply. */
export function callsOf({ steps, history = 0, window, stream }) {
  const turns = Array.from({ length: history + steps }, (_, turn) => exchange(turn));
  const [rules, task] = [prose(0, 4000), prose(4000, 500)];
  return turns.slice(history).map(([reply], step) => {
    const clock = window ? `It is ${new Date(Date.UTC(2026, 0, 1) + step * 7321).toISOString()}. ` : "";
    const messages = [
      { role: "system", content: clock + rules },
      { role: "user", content: task },
      ...turns
        .slice(0, history + step)
        .slice(-(window ?? Infinity))
        .flat(),
    ];
    const streaming = stream && { stream, stream_options: { include_usage: true } };
    return { params: { model: "gpt-5", messages, tools, ...streaming }, reply };
  });
}
