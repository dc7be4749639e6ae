const FAILURE =
  /error(?!\\?"?: ?(false|null))|exception|fail|traceback|invalid|denied|refused|unable|cannot|can't|could ?n[o']t|timed? ?out|unavailable|not (found|available|allowed|a valid|exist)|no such|unknown|unsupported|(success|ok)"?: ?false/i;
/** A failure is announced at the start of a text. Further on, these words are its content. */
const OPENING_LENGTH = 300;

/** Whether a tool's result says in English that something went wrong. */
export const mentionsFailure = (text: string): boolean => FAILURE.test(text.slice(0, OPENING_LENGTH));
