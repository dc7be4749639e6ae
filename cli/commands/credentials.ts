import type { Command } from "commander";
import { Api, route } from "../api/client.ts";
import { listManaged } from "../api/listing.ts";
import { type Lines, table } from "../output/layout.ts";
import { note, present } from "../output/present.ts";
import { time } from "../output/values.ts";
import { UsageError, UserError } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions } from "./options.ts";

interface Credential {
  id: string;
  name?: string;
  email?: string;
  domain?: string;
  project: string;
  role: string;
  created_at: string;
}

type WithRole = QueryOptions & { role: string };

const holder = ({ name, email, domain }: Credential): string => name ?? email ?? domain ?? "";

const render = (credentials: Credential[], title: string): Lines =>
  table(credentials, [
    { title: "id", cell: (each) => each.id },
    { title, cell: holder },
    { title: "project", cell: (each) => each.project },
    { title: "role", cell: (each) => each.role },
    { title: "created", cell: (each) => time(each.created_at) },
  ]);

function addList(parent: Command, kind: "keys" | "members", title: string, addCommand: string): void {
  queryCommand(parent, "list", `list the ${kind} that you manage`, true).action(async (options: QueryOptions) => {
    const reply = await listManaged<Record<typeof kind, Credential[]>>(options, `/${kind}`);
    const credentials = reply[kind];
    present(options, { [kind]: credentials }, (shown) => render(shown[kind] ?? [], title));
    if (credentials.length === 0) note(`There are no ${kind} yet. \`ctxtrail ${kind} ${addCommand}\` makes one.`);
  });
}

export function addKeys(program: Command): void {
  const keys = program.command("keys").description("list, create and revoke keys");
  addList(keys, "keys", "name", "create");

  queryCommand(keys, "create", "make a key, and print it once")
    .argument("<name>", "what it is for")
    .requiredOption("--role <role>", "ingest, read-redacted, read or admin")
    .action(async (name: string, options: WithRole) => {
      const body = { name, role: options.role };
      const made = await new Api(options).json<Credential & { key: string }>("/keys", { method: "POST", body });
      present(options, made, ({ key }) => key);
      note(`That is ${made.id}, with the role ${made.role} in the project ${made.project}. It is not shown again.`);
    });

  queryCommand(keys, "revoke", "end a key, and all that signed in with it")
    .argument("<id>", "from the list", filled)
    .action(async (id: string, options: QueryOptions) => {
      // A key that is given in place of its id would go into the URL, and so into the service's request log.
      if (id.startsWith("ctx_")) throw new UsageError("Give the key's id, not the key. `ctxtrail keys` lists them.");
      const revoked = await new Api(options).json<{ id: string }>(route`/keys/${id}`, { method: "DELETE" });
      present(options, revoked, (shown) => `Revoked ${shown.id}.`);
    });
}

async function memberId(api: Api, who: string): Promise<string> {
  const wanted = who.trim().toLowerCase().replace(/^\*?@/, "");
  const { members } = await api.json<{ members: Credential[] }>("/members");
  const [first, ...others] = members.filter((each) => [each.id, holder(each)].includes(wanted));
  if (!first) throw new UserError(`${JSON.stringify(who)} is no member. \`ctxtrail members\` lists them.`);
  if (others.length > 0) throw new UsageError(`${wanted} is a member of several projects. Name one with --project.`);
  return first.id;
}

export function addMembers(program: Command): void {
  const members = program.command("members").description("list, add and remove the people who may sign in");
  addList(members, "members", "member", "add");

  queryCommand(members, "add", "admit a person or a whole domain, or change their role")
    .argument("<who>", "an e-mail address or a domain")
    .requiredOption("--role <role>", "read-redacted or read")
    .action(async (who: string, options: WithRole) => {
      // A domain can also be written as @example.com or *@example.com.
      const isEmail = /^[^*@].*@/.test(who);
      const body = { [isEmail ? "email" : "domain"]: who, role: options.role };
      const member = await new Api(options).json<Credential>("/members", { method: "POST", body });
      present(
        options,
        member,
        (shown) => `${holder(shown)} has the role ${shown.role} in the project ${shown.project}.`,
      );
    });

  queryCommand(members, "remove", "remove a member, and end their sign-ins")
    .argument("<who>", "an e-mail address, a domain, or an id from the list")
    .action(async (who: string, options: QueryOptions) => {
      const api = new Api(options);
      const path = route`/members/${await memberId(api, who)}`;
      const removed = await api.json<{ id: string; still_admitted_by?: Credential }>(path, { method: "DELETE" });
      present(options, removed, ({ id, still_admitted_by: domain }) => [
        `Removed ${id}.`,
        domain && `They can sign in again, since ${holder(domain)} has the role ${domain.role}.`,
      ]);
    });
}
