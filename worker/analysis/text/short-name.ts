import { clip } from "../../text.ts";

const NAME_LENGTH = 100;

/** A name or an id as a summary keeps it. The sender chooses these, so they can be of any length. */
export const shortName = (name: string | null | undefined): string | undefined =>
  name ? clip(name, NAME_LENGTH) : undefined;
