// The SQLite file that ctx-capture's recorder writes. Its rows are put together as the trace JSON that it would export.
import { ServiceError } from "../../errors.ts";
import { isObject, type JsonObject, parseJson, string } from "../../formats/json.ts";
import { quote } from "../../text.ts";
import { readCtxCapture } from "./ctx-capture.ts";
import type { Document, Reading, Select } from "./types.ts";

function documentOf(row: JsonObject, select: Select): Document {
  const traceId = String(row.trace_id);
  const origin = `trace ${quote(traceId)}`;
  const rows = select("SELECT step_index, step_json FROM steps WHERE trace_id = ? ORDER BY step_index", traceId);
  const steps = rows.map(({ step_index, step_json }) => {
    const step = parseJson(string(step_json) ?? "");
    if (isObject(step)) return step;
    throw new ServiceError("invalid_json", `In ${origin}, step_json of step ${Number(step_index)} is no JSON object.`);
  });
  return { origin, value: { ...row, metadata: parseJson(string(row.metadata_json) ?? ""), steps } };
}

export function readCtxCaptureDatabase(select: Select): Reading {
  const traces = select("SELECT * FROM traces ORDER BY created_at, trace_id");
  return readCtxCapture(traces.map((row) => documentOf(row, select)));
}
