// What an image costs, by the formula in each provider's vision guide.
import type { Media } from "../../formats/types.ts";

interface Size {
  width: number;
  height: number;
}

interface Image {
  size: Size | undefined;
  /** The resolution that the request asks for, in the provider's own word. */
  detail: string | undefined;
}

/** An image is never enlarged. */
function shrink(size: Size, factor: number): Size {
  if (factor >= 1) return size;
  const scaled = (side: number): number => Math.max(1, Math.floor(side * factor));
  return { width: scaled(size.width), height: scaled(size.height) };
}

const longSide = ({ width, height }: Size): number => Math.max(width, height);
const limitLongSide = (size: Size, pixels: number): Size => shrink(size, pixels / longSide(size));
const limitShortSide = (size: Size, pixels: number): Size => shrink(size, pixels / Math.min(size.width, size.height));

/** How many squares with this side it takes to cover an image. */
const squares = ({ width, height }: Size, side: number): number => Math.ceil(width / side) * Math.ceil(height / side);

const LARGE_PATCH_MODELS = /gpt-(5\.[2-9]|[6-9])/;
const SMALL_PATCH_MODELS = /gpt-(4\.1|5)-(mini|nano)|o4-mini/;

/** OpenAI's newer models count patches of 32 pixels, up to a limit. */
function openaiPatchTokens({ size }: Image, maxPatches: number): number | null {
  return size ? Math.ceil(Math.min(squares(size, 32), maxPatches) * 1.2) : null;
}

function tileRatesOf(model: string): { base: number; perTile: number } {
  if (model.includes("4o-mini")) return { base: 2833, perTile: 5667 };
  return model.includes("gpt-5") ? { base: 70, perTile: 140 } : { base: 85, perTile: 170 };
}

/** OpenAI's older models scale an image down, and count its tiles of 512 pixels. */
function openaiTileTokens({ size, detail }: Image, model: string): number | null {
  const { base, perTile } = tileRatesOf(model);
  if (detail === "low") return base;
  if (!size) return null;
  const scaled = limitShortSide(limitLongSide(size, 2048), 768);
  return base + perTile * squares(scaled, 512);
}

function openaiTokens(image: Image, model: string): number | null {
  if (LARGE_PATCH_MODELS.test(model)) return openaiPatchTokens(image, image.detail === "original" ? 10_000 : 2500);
  return SMALL_PATCH_MODELS.test(model) ? openaiPatchTokens(image, 1536) : openaiTileTokens(image, model);
}

function claudeTokens({ size }: Image, model: string): number | null {
  if (!size) return null;
  const isHighResolution = /claude-[a-z]+-(4[.-][7-9]|[5-9])(?!\d)/.test(model);
  const limit = isHighResolution ? { pixels: 2576, tokens: 4784 } : { pixels: 1568, tokens: 1568 };
  return Math.min(squares(limitLongSide(size, limit.pixels), 28), limit.tokens);
}

const GEMINI_RESOLUTIONS = new Map<string | undefined, number>([
  ["MEDIA_RESOLUTION_LOW", 280],
  ["MEDIA_RESOLUTION_MEDIUM", 560],
  ["MEDIA_RESOLUTION_ULTRA_HIGH", 2240],
]);

/** From Gemini 3 on, an image costs what its resolution setting says, whatever its size. */
const geminiFlatTokens = ({ detail }: Image): number => GEMINI_RESOLUTIONS.get(detail?.toUpperCase()) ?? 1120;

function geminiTileTokens({ size }: Image): number | null {
  if (!size) return null;
  const tiles = longSide(size) <= 384 ? 1 : squares(size, 768);
  return 258 * tiles;
}

/** Null when the cost cannot be known: a document, a sound, an image given by reference, or one for Amazon's models. */
export function mediaTokens({ type, width, height, detail }: Media, modelName: string | null): number | null {
  if (!type.toLowerCase().startsWith("image")) return null;
  const model = modelName?.toLowerCase() ?? "";
  const image = { size: width && height ? { width, height } : undefined, detail };
  if (/gemini-[3-9]/.test(model)) return geminiFlatTokens(image);
  if (model.includes("amazon.")) return null;
  if (model.includes("gemini")) return geminiTileTokens(image);
  return model.includes("claude") ? claudeTokens(image, model) : openaiTokens(image, model);
}
