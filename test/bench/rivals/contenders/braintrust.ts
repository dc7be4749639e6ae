import { initLogger, wrapOpenAI } from "braintrust";

const logger = initLogger({ projectName: "bench" });

export const begin = (client) => ({ client: wrapOpenAI(client), flush: () => logger.flush() });
