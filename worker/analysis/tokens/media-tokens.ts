// What an image costs, by the formula in each provider's vision guide.
import type { Media } from "../../formats/types.ts";

type Size = [width: number, height: number];

const shrink = ([width, height]: Size, factor: number): Size =>
  factor < 1 ? [Math.max(1, Math.floor(width * factor)), Math.max(1, Math.floor(height * factor))] : [width, height];
const fit = (size: Size, longSide: number): Size => shrink(size, longSide / Math.max(...size));
const cells = ([width, height]: Size, side: number): number => Math.ceil(width / side) * Math.ceil(height / side);

function openaiTokens(size: Size | undefined, detail: string | undefined, model: string): number | null {
  if (/gpt-(5\.[2-9]|[6-9])|gpt-(4\.1|5)-(mini|nano)|o4-mini/.test(model)) {
    const most = /gpt-(5\.[2-9]|[6-9])/.test(model) ? (detail === "original" ? 10_000 : 2500) : 1536;
    return size ? Math.ceil(Math.min(cells(size, 32), most) * 1.2) : null;
  }
  const [base, tile] = model.includes("4o-mini") ? [2833, 5667] : model.includes("gpt-5") ? [70, 140] : [85, 170];
  if (detail === "low") return base;
  if (!size) return null;
  const fitted = fit(size, 2048);
  return base + tile * cells(shrink(fitted, 768 / Math.min(...fitted)), 512);
}

const GEMINI_RESOLUTIONS = new Map<string | undefined, number>([
  ["MEDIA_RESOLUTION_LOW", 280],
  ["MEDIA_RESOLUTION_MEDIUM", 560],
  ["MEDIA_RESOLUTION_ULTRA_HIGH", 2240],
]);

/** Null when the cost cannot be known: a document, a sound, an image given by reference, or one for Amazon's models. */
export function mediaTokens({ type, width, height, detail }: Media, modelName: string | null): number | null {
  if (!type.toLowerCase().startsWith("image")) return null;
  const model = modelName?.toLowerCase() ?? "";
  const size: Size | undefined = width && height ? [width, height] : undefined;
  if (/gemini-[3-9]/.test(model)) return GEMINI_RESOLUTIONS.get(detail?.toUpperCase()) ?? 1120;
  if (model.includes("amazon.")) return null;
  if (model.includes("gemini")) return size ? 258 * (Math.max(...size) <= 384 ? 1 : cells(size, 768)) : null;
  if (!model.includes("claude")) return openaiTokens(size, detail, model);
  const [side, most] = /claude-[a-z]+-(4[.-][7-9]|[5-9])(?!\d)/.test(model) ? [2576, 4784] : [1568, 1568];
  return size ? Math.min(cells(fit(size, side), 28), most) : null;
}
