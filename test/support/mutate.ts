// Damages valid samples: mostly in their structure, so that a parser gets far before it meets the fault.
import { frame } from "./wire.ts";

const NAMES = ["__proto__", "constructor", "toString", "length", "", "type", "content", "index", "error"];
const ODD = [
  [null, true, false, 0, -1, 1.5, 2 ** 31, 2 ** 53 - 1, 1e308, -1e308, [], {}, [null], [[]], [{}], { toString: 0 }],
  [...NAMES, " ", "\0", "\ud800", "😀".repeat(150), "x".repeat(3000), "{", "null", "[]", "1e999", "-1", "9".repeat(30)],
  ["latest", "data:", "data:image/png;base64,iVBORw0KGgo", "http://[", "%", "<script>", "$.a[999999999]"],
  ["0000-00-00T00:00:00Z", "+275760-09-13T00:00:00.000Z", JSON.parse(`${"[".repeat(190)}${"]".repeat(190)}`)],
].flat();

const isNode = (value) => typeof value === "object" && value !== null;
const placesIn = (node) =>
  Object.keys(node).flatMap((key) => [[node, key], ...(isNode(node[key]) ? placesIn(node[key]) : [])]);
const define = (node, key, value) =>
  Object.defineProperty(node, key, { value, enumerable: true, configurable: true, writable: true });

function parsed(text) {
  try {
    return typeof text === "string" && /^[[{]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** A copy of `value` with a few places changed. It goes into strings that hold JSON too. */
export function mutateValue(value, random, changes = 1 + random.below(3)) {
  const root = { value: structuredClone(value) };
  const places = placesIn(root);
  for (let change = 0; change < changes; change++) {
    const [node, key] = random.pick(places);
    const [source, sourceKey] = random.pick(places);
    const [inner, other] = [parsed(node[key]), structuredClone(source[sourceKey])];
    const way = random.below(node === root ? 5 : 9);
    if (inner && way < 7) node[key] = JSON.stringify(mutateValue(inner, random));
    else if (way < 4) node[key] = structuredClone(random.pick(ODD));
    else if (way < 6) node[key] = other;
    else if (Array.isArray(node)) node.splice(Number(key), way % 2, ...(way % 2 ? [] : [other, other]));
    else if (way === 6) define(node, random.pick([...NAMES, sourceKey]), other);
    else delete node[key];
  }
  return root.value ?? null;
}

export function mutateBytes(bytes, random) {
  const [at, to] = [random.below(bytes.length), random.below(bytes.length)];
  const noise = Array.from({ length: 1 + random.below(5) }, () => random.pick([0, 1, 10, 34, 255, random.below(256)]));
  const rest = random.pick([at, at + noise.length, to, bytes.length]);
  return Buffer.concat([bytes.subarray(0, at), Buffer.from(random.chance(0.7) ? noise : []), bytes.subarray(rest)]);
}

/** Changes what the frames of an AWS event stream hold, and keeps their checksums right. */
function mutateFrames(bytes, random) {
  const frames = [];
  for (let at = 0; at < bytes.length; at += bytes.readUInt32BE(at)) {
    const start = at + 12 + bytes.readUInt32BE(at + 4);
    const [type] = /[a-zA-Z]+$/.exec(bytes.toString("latin1", at + 12, start));
    const payload = JSON.parse(bytes.toString("utf8", start, at + bytes.readUInt32BE(at) - 4));
    frames.push([type, type === "chunk" ? JSON.parse(Buffer.from(payload.bytes, "base64").toString()) : payload]);
  }
  const write = (each) => {
    const [type, payload = null] = Array.isArray(each) ? each : ["chunk", each];
    const name = random.chance(0.02) ? ":exception-type" : ":event-type";
    const chunk = type === "chunk" && { bytes: Buffer.from(JSON.stringify(payload)).toString("base64") };
    return frame({ [name]: /^\w{0,99}$/.test(JSON.stringify(type)?.slice(1, -1)) ? `${type}` : "" }, chunk || payload);
  };
  return Buffer.concat([mutateValue(frames, random)].flat().map(write));
}

/** `body` is JSON, JSON Lines, server-sent events or an AWS event stream. */
export function mutateBody(body, random) {
  const bytes = Buffer.from(body);
  if (random.chance(0.15)) return mutateBytes(bytes, random);
  if (bytes[0] === 0) return mutateFrames(bytes, random);
  const text = bytes.toString();
  if (parsed(text)) return Buffer.from(JSON.stringify(mutateValue(parsed(text), random)));
  const [start, end] = text.startsWith("{") ? ["", "\n"] : ["data: ", "\n\n"];
  const lines = text.split(/[\r\n]+/).flatMap((line) => parsed(line.slice(start.length)) ?? []);
  const changed = [mutateValue(lines, random)].flat();
  return Buffer.from(changed.map((line) => start + JSON.stringify(line) + end).join(""));
}
