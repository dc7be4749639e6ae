// An opt-in preset for the `redact` option. It is a sub-path export, so the main entry does not pay for it.

const MASK = "[REDACTED]";

/** Credentials that have a shape of their own. */
const TOKENS = new RegExp(
  [
    String.raw`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[^]{0,8000}?-----END [A-Z ]*PRIVATE KEY-----|(?:\\[nr]|[\s\w+/=])*)`,
    ...[
      String.raw`sk-[\w-]{20,}`,
      String.raw`(?:[sr]k_(?:live|test)|whsec|gh[oprsu]|github_pat|npm|hf|gsk)_\w{16,}`,
      String.raw`(?:ctx_|glpat-|xai-|xox[a-z]-|ya29\.)[\w-]{20,}`,
      String.raw`(?:AKIA|ASIA)[\dA-Z]{16}`,
      String.raw`AIza[\w-]{35}`,
      String.raw`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`,
      // In JSON text a token can follow an escaped line end, which ends in a letter.
    ].map((token) => String.raw`(?<=^|[^\w-]|\\[nrt])${token}`),
  ].join("|"),
  "g",
);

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
  return LABELLED.reduce((rest, pattern) => rest.replace(pattern, `$1${MASK}`), text.replace(TOKENS, MASK));
}
