const FAILURE =
  /error(?!\\?"?: ?(false|null))|exception|fail|traceback|invalid|denied|refused|unable|cannot|can't|could ?n[o']t|timed? ?out|unavailable|not (found|available|allowed|a valid|exist)|no such|unknown|unsupported|(success|ok)"?: ?false|错误|失败|异常|不存在|エラー|失敗|오류|실패|ошибк|fehler|erreur|\berro(re)?\b/i;
/** A failure is announced at the start of a text. Further on, these words are its content. */
const OPENING_LENGTH = 300;

/** Whether a tool's result says that something went wrong: in English, or by the word for an error in a few other languages. */
export const mentionsFailure = (text: string): boolean => FAILURE.test(text.slice(0, OPENING_LENGTH));
