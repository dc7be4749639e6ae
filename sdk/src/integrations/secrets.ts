// A preset for the `redact` option.

const MASK = "[REDACTED]";

/** A PEM block. One that is cut short has no end line, and is matched for as long as it looks like base64. */
const PRIVATE_KEY = String.raw`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[^]{0,8000}?-----END [A-Z ]*PRIVATE KEY-----|(?:\\[nr]|[\s\w+/=])*)`;

/** The API keys of common vendors, and last a JSON Web Token. */
const TOKENS = [
  String.raw`sk-[\w-]{20,}`,
  String.raw`(?:[sr]k_(?:live|test)|whsec|gh[oprsu]|github_pat|npm|hf|gsk)_\w{16,}`,
  String.raw`(?:ctx_|glpat-|xai-|xox[a-z]-|ya29\.)[\w-]{20,}`,
  String.raw`(?:AKIA|ASIA)[\dA-Z]{16}`,
  String.raw`AIza[\w-]{35}`,
  String.raw`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`,
];

/** A token does not start inside a word. In JSON text it can follow an escaped line end, which ends in a letter. */
const TOKEN_START = String.raw`(?<=^|[^\w-]|\\[nrt])`;

/** Credentials that have a shape of their own. */
const SHAPED = new RegExp([PRIVATE_KEY, ...TOKENS.map((token) => TOKEN_START + token)].join("|"), "g");

/** Credentials that are known by what stands before them. */
const LABELLED = [
  /(bearer {1,5})[\w.~+/-]{16,}=*/gi,
  /(authorization: {0,5}basic {1,5})[\w+/]{8,}=*/gi,
  /(:\/\/[^\s"\\/:@]{0,200}:)[^\s"\\/@]{1,500}(?=@)/g,
  /((?:SECRET|PASSWORD|TOKEN|API_KEY|ACCESS_KEY|PRIVATE_KEY)=\\?["']?)[^\s"'\\]{6,}/g,
];

/**
 * Replaces common API keys, tokens, private keys and passwords in URLs with `[REDACTED]`.
 *
 * @example
 * const trace = startTrace({ redact: redactSecrets });
 */
export function redactSecrets(text: string): string {
  let redacted = text.replace(SHAPED, MASK);
  for (const pattern of LABELLED) redacted = redacted.replace(pattern, `$1${MASK}`);
  return redacted;
}
