import { bodyField, type Bytes, sha256, toBytes } from "../core/bytes.ts";
import { toJson } from "../core/json.ts";
import { rebuildRequest, requestField } from "./delta-bases.ts";
import type { Entry } from "./entry.ts";
import { MAX_BODY_BYTES } from "./limits.ts";

/** The entry's record as JSON. A body that would fit in no post is replaced by its size and hash. */
export async function serialise(entry: Entry): Promise<string> {
  const { compactRequest, response } = entry;
  const { args_raw, result_as_returned, ...smallFields } = entry.wireFields;

  /** `readBody` is called only for a field that is too large, because rebuilding a request takes time. */
  async function fitOrOmit(
    name: string,
    field: object,
    readBody: () => string | Bytes | Promise<Bytes>,
  ): Promise<object> {
    if (toBytes(toJson(field)).length < MAX_BODY_BYTES) return field;
    const bytes = toBytes(await readBody());
    entry.omissionReason = "it is over 10 MB";
    return { [`${name}_omitted`]: { size: bytes.length, sha256: await sha256(bytes), reason: entry.omissionReason } };
  }

  return toJson({
    ...smallFields,
    ...(compactRequest &&
      (await fitOrOmit("request", await requestField(compactRequest), () => rebuildRequest(compactRequest)))),
    ...(response && (await fitOrOmit("response", bodyField("response", response), () => response))),
    ...(await fitOrOmit("result", { args_raw, result_as_returned }, () => toJson(result_as_returned))),
  });
}
