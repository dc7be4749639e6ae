import { isText } from "./bytes.ts";

const MODEL_PATH =
  /(\/completions|\/(v1|openai)\/(messages|responses(\/compact)?)|(generateContent|rawPredict)|\/model\/.+\/(converse|invoke).*|\/language-model.*)\/?$/i;

/** Paths that other APIs use too, so they count only if the body names a model. */
const SHARED_PATH = /\/(messages|responses(\/compact)?|api\/chat)\/?$/;

/** The default rule for which POSTs are model calls. */
export const looksLikeModelCall = ({ pathname }: URL, body: unknown): boolean =>
  MODEL_PATH.test(pathname) || (SHARED_PATH.test(pathname) && isText(body) && body.includes('"model"'));

/** The URL without its credentials. Any parameter may be one, so the query goes too. */
export const publicUrl = (url: URL): string => url.origin + url.pathname;
