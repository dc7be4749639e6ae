// Shortens the SDK's internal property names in the published JavaScript. A user's minifier cannot do that, because it
// does not know which properties are internal. sdk/internal-names.json lists them.
import { transformSync } from "esbuild";

/** The most frequent letters in JavaScript come first, since they compress best. */
const LETTERS = "etnrsiaoclduhpfmgywbvkxqjzETNRSIAOCLDUHPFMGYWBVKXQJZ";

/**
 * Whether names are shortened in a file, given its path below sdk/src or sdk/dist.
 *
 * @param {string} path
 * @returns {boolean}
 */
export const isInternal = (path) => /^(cjs[\\/])?(capture|delivery)[\\/]/.test(path);

/**
 * Says why any of `names` is not safe to shorten. A safe name is no word of any outside file, so it cannot be an option,
 * a wire field, a member of a client or a part of the platform. Nor is it in quotes, where it would stay long.
 *
 * @param {string[]} names
 * @param {Map<string, string>} internalFiles The text of each source in which names are shortened, by its path.
 * @param {Map<string, string>} outsideFiles The same for every other file that the compiler reads.
 * @returns {string[]}
 */
export function findUnsafeNames(names, internalFiles, outsideFiles) {
  const problems = [];
  for (const name of names) {
    const word = new RegExp(`\\b${name}\\b`);
    const quoted = new RegExp(`["']${name}["']`);
    const outside = [...outsideFiles].find(([, text]) => word.test(text));
    const quoting = [...internalFiles].find(([, text]) => quoted.test(text));
    if (outside) problems.push(`${name} is also in ${outside[0]}. Give the internal property another name.`);
    if (quoting) problems.push(`${name} is in quotes in ${quoting[0]}, where it would not be shortened.`);
    if (![...internalFiles.values()].some((text) => word.test(text))) problems.push(`${name} is not used.`);
  }
  return problems;
}

/**
 * A letter, and once those run out a letter and a digit. No real property of the SDK's objects looks like either.
 *
 * @param {number} index
 * @returns {string}
 */
function shortName(index) {
  const round = Math.floor(index / LETTERS.length);
  return LETTERS.charAt(index % LETTERS.length) + (round === 0 ? "" : round);
}

/**
 * A short name depends only on the place in `names`, so it is the same in every file and in both module formats.
 *
 * @param {string} code
 * @param {string[]} names
 * @returns {string}
 */
export function shortenNames(code, names) {
  const mangleCache = Object.fromEntries(names.map((name, index) => [name, shortName(index)]));
  return transformSync(code, { mangleProps: new RegExp(`^(${names.join("|")})$`), mangleCache }).code;
}
