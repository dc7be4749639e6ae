// Reads each contender's uploads back into calls, as its service would: `{ messages, reply }`, in order.
import { createHash } from "node:crypto";
import { gunzipSync, zstdDecompressSync } from "node:zlib";

const INFLATE = { gzip: gunzipSync, zstd: zstdDecompressSync };
const textOf = ({ headers, body }) => (INFLATE[headers["content-encoding"]]?.(body) ?? body).toString();
const jsonOf = (post) => JSON.parse(textOf(post));
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A call can arrive in parts that share an id. */
const merge = (parts) =>
  [...Map.groupBy(parts, (part) => part.id).values()].map((group) => Object.assign({}, ...group));

function replyIn(response) {
  if (!response.startsWith("data:")) return JSON.parse(response).choices[0].message.content;
  return [...response.matchAll(/^data: (\{.*)$/gm)]
    .map(([, event]) => JSON.parse(event).choices[0]?.delta.content ?? "")
    .join("");
}

export const DELIVERED = {
  ctxtrail(posts) {
    const stored = new Map();
    function rebuild({ base, ops, sha256: hash }) {
      const piece = (op) => (Array.isArray(op) ? stored.get(base).subarray(op[0], op[0] + op[1]) : Buffer.from(op));
      const bytes = Buffer.concat(ops.map(piece));
      if (sha256(bytes) !== hash) throw new Error("A delta does not build the request that it names.");
      return bytes;
    }
    const parts = posts
      .flatMap((post) => jsonOf(post).steps)
      .map(({ step_id, request, request_delta, response }) => {
        const bytes = request_delta ? rebuild(request_delta) : Buffer.from(request);
        stored.set(sha256(bytes), bytes);
        return { id: step_id, messages: JSON.parse(bytes).messages, reply: response && replyIn(response) };
      });
    return merge(parts);
  },

  langsmith(posts) {
    const parts = posts
      .flatMap((post) => [...textOf(post).matchAll(/name="\w+\.([\w-]+)\.(inputs|outputs)".*?\r\n\r\n(.*?)\r\n--/gs)])
      .map(([, id, field, json]) => ({ id, [field]: JSON.parse(json) }));
    return merge(parts).map(({ inputs, outputs }) => ({
      messages: inputs.messages,
      reply: outputs.choices[0].message.content,
    }));
  },

  langfuse: (posts) =>
    posts
      .flatMap((post) => jsonOf(post).resourceSpans)
      .flatMap((resource) => resource.scopeSpans)
      .flatMap((scope) => scope.spans)
      .map(({ attributes }) => {
        const field = (name) => attributes.find(({ key }) => key === `langfuse.observation.${name}`).value.stringValue;
        const output = JSON.parse(field("output"));
        // Of a stream that has both text and a tool call, it keeps only the call.
        const reply = output.content ?? output.tool_calls[0].function.arguments;
        return { messages: JSON.parse(field("input")).messages, reply };
      }),

  braintrust: (posts) =>
    merge(posts.flatMap((post) => jsonOf(post).rows)).map(({ input, output }) => ({
      messages: input,
      reply: output[0].message.content,
    })),
};

DELIVERED["langsmith-manual"] = (posts) => DELIVERED.langsmith(posts);
