// What a call's URL says that its body does not.

/** Each captures the model in a path that has been percent-decoded. */
const MODEL_PATHS = [
  /\/(?:models|tunedModels)\/([^/:]+):\w+$/,
  /\/model\/(.+)\/(?:converse|invoke)[\w-]*\/?$/,
  /\/openai\/deployments\/([^/]+)\//,
  // Cloudflare's AI Gateway names the Azure resource, then the deployment.
  /\/azure-openai\/[^/]+\/([^/]+)\/chat\//,
  /\/language-model\/(.+)$/,
  /\/(@(?:cf|hf)\/.+)$/,
];

/** The region and account of an ARN are no part of a model's name, and the kind matters only where the id is opaque. */
const ARN_PREFIX = /^arn:[^:]*:bedrock:[^:]*:[^:]*:((foundation-model|inference-profile)\/)?/;

export const withoutArn = (model: string): string => model.replace(ARN_PREFIX, "");

export function pathOf(url: string | undefined): string {
  const path = url?.split("?")[0] ?? "";
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

export function modelIn(path: string): string | undefined {
  const model = MODEL_PATHS.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
  return model && withoutArn(model);
}
