// Lists of what a key manages: projects, their usage, keys and members.
import { note } from "../output/present.ts";
import { Api, type Connection, hasErrorCode } from "./client.ts";

/**
 * The list for the project that is named, or for all projects. If CTXTRAIL_PROJECT names one that is not made yet or was
 * deleted, these lists are how the user finds out what exists, so they do not fail. A wrong --project is still an error.
 */
export async function listManaged<Reply>(connection: Connection, path: string): Promise<Reply> {
  const api = new Api(connection);
  try {
    return await api.json<Reply>(path);
  } catch (error) {
    const isFromEnvironment = api.project !== undefined && connection.project === undefined;
    if (!isFromEnvironment || !hasErrorCode(error, "not_found")) throw error;
  }
  const reply = await new Api(connection, { ignoreProject: true }).json<Reply>(path);
  note(`CTXTRAIL_PROJECT names ${JSON.stringify(api.project)}, which does not exist, so this covers all projects.`);
  return reply;
}
