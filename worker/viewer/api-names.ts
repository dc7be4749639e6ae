/** A name from the API, such as `dropped_message`, as words. */
export const words = (name: string): string => name.replaceAll("_", " ");

export const heading = (name: string): string => words(name).replace(/^./, (letter) => letter.toUpperCase());
