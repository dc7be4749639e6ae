// The routes for projects, keys, members, usage, erasure, problems and alerts.
import type { Context } from "hono";
import * as z from "zod";
import * as alertSchemas from "../../auth/alert-schemas.ts";
import * as alerts from "../../auth/alerts.ts";
import * as credentials from "../../auth/credentials.ts";
import * as projects from "../../auth/projects.ts";
import { reportUsage, usageSchema } from "../../auth/usage.ts";
import { LIMITS } from "../../limits.ts";
import { changedProblemSchema, changeProblem, problemChangeSchema } from "../../queries/project/change-problem.ts";
import { flag } from "../../queries/support/arguments.ts";
import { eraseTrace, erasureSchema } from "../../queries/traces/erase-trace.ts";
import { validate } from "../../validation.ts";
import { parseBody, readBody } from "../body.ts";
import { type Api, contextOf, json, jsonRoute, pathValue, type Route } from "./route.ts";

const OWNER = "Needs the owner's key.";
const ADMIN = "Needs the role admin, or the owner's key.";

const smallBody = async (c: Context<Api>): Promise<unknown> => parseBody(await readBody(c.req.raw, LIMITS.formBytes));

const byName = z.object({ name: z.string() });
const eraseArgument = z.object({ erase: flag.optional().describe("Needed if the project holds traces.") });
const byId = z.object({ id: z.string() });

export const MANAGING: Route[] = [
  jsonRoute({
    method: "delete",
    path: "/traces/:trace_id",
    name: "erase_trace",
    summary: "Erase a trace",
    description: ADMIN,
    parameters: z.object({ trace_id: z.string().describe("The exact id.") }),
    reply: erasureSchema,
    run: (c) => eraseTrace(contextOf(c), pathValue(c, "trace_id")),
  }),
  jsonRoute({
    method: "patch",
    path: "/problems/:id",
    name: "change_problem",
    summary: "Mute, resolve or reopen a problem",
    description: ADMIN,
    parameters: byId,
    body: json(problemChangeSchema),
    reply: changedProblemSchema,
    run: async (c) => changeProblem(contextOf(c), pathValue(c, "id"), await smallBody(c)),
  }),
  jsonRoute({
    method: "get",
    path: "/usage",
    name: "get_usage",
    summary: "Report what each project holds",
    description: ADMIN,
    reply: usageSchema,
    run: (c) => reportUsage(c.env, c.var.caller),
  }),

  jsonRoute({
    method: "get",
    path: "/projects",
    name: "list_projects",
    summary: "List projects",
    description: ADMIN,
    reply: z.object({ projects: z.array(projects.projectSchema) }),
    run: (c) => projects.listProjects(c.env, c.var.caller),
  }),
  jsonRoute({
    method: "post",
    path: "/projects",
    name: "create_project",
    summary: "Make a project",
    description: OWNER,
    body: json(projects.newProjectSchema),
    status: 201,
    reply: projects.projectSchema,
    run: async (c) => projects.createProject(c.env, c.var.caller, await smallBody(c)),
  }),
  jsonRoute({
    method: "patch",
    path: "/projects/:name",
    name: "change_project",
    summary: "Change a project's retention or model prices",
    description: `A field that is left out stays as it is, and null clears it. ${ADMIN}`,
    parameters: byName,
    body: json(projects.projectChangeSchema),
    reply: projects.projectSchema,
    run: async (c) => projects.changeProject(c.env, c.var.caller, pathValue(c, "name"), await smallBody(c)),
  }),
  jsonRoute({
    method: "delete",
    path: "/projects/:name",
    name: "delete_project",
    summary: "Delete a project",
    description: OWNER,
    parameters: byName.extend(eraseArgument.shape),
    reply: projects.deletedProjectSchema,
    run(c) {
      const { erase = false } = validate(eraseArgument, { erase: c.req.query("erase") });
      return projects.deleteProject(c.env, c.var.caller, pathValue(c, "name"), erase);
    },
  }),

  jsonRoute({
    method: "get",
    path: "/keys",
    name: "list_keys",
    summary: "List keys",
    description: ADMIN,
    reply: z.object({ keys: z.array(credentials.keySchema) }),
    run: (c) => credentials.listKeys(c.env, c.var.caller),
  }),
  jsonRoute({
    method: "post",
    path: "/keys",
    name: "create_key",
    summary: "Make a key",
    description: ADMIN,
    body: json(credentials.newKeySchema),
    status: 201,
    reply: credentials.keySchema.extend({ key: z.string().describe("The secret. It is shown only here.") }),
    run: async (c) => credentials.createKey(c.env, c.var.caller, await smallBody(c)),
  }),
  jsonRoute({
    method: "delete",
    path: "/keys/:id",
    name: "revoke_key",
    summary: "Revoke a key",
    description: ADMIN,
    parameters: byId,
    reply: credentials.revokedSchema,
    run: (c) => credentials.revokeKey(c.env, c.var.caller, pathValue(c, "id")),
  }),

  jsonRoute({
    method: "get",
    path: "/members",
    name: "list_members",
    summary: "List members",
    description: ADMIN,
    reply: z.object({ members: z.array(credentials.memberSchema) }),
    run: (c) => credentials.listMembers(c.env, c.var.caller),
  }),
  jsonRoute({
    method: "post",
    path: "/members",
    name: "add_member",
    summary: "Let a person or a domain sign in",
    description: `Give one of email and domain. ${ADMIN}`,
    body: json(credentials.newMemberSchema),
    status: 201,
    reply: credentials.memberSchema,
    run: async (c) => credentials.addMember(c.env, c.var.caller, await smallBody(c)),
  }),
  jsonRoute({
    method: "delete",
    path: "/members/:id",
    name: "remove_member",
    summary: "Remove a member",
    description: ADMIN,
    parameters: byId,
    reply: credentials.removedMemberSchema,
    run: (c) => credentials.removeMember(c.req.raw, c.env, c.var.caller, pathValue(c, "id")),
  }),

  jsonRoute({
    method: "get",
    path: "/alerts",
    name: "list_alerts",
    summary: "List alerts, with their failed deliveries",
    description: ADMIN,
    reply: alertSchemas.alertListSchema,
    run: (c) => alerts.listAlerts(c.env, c.var.caller),
  }),
  jsonRoute({
    method: "post",
    path: "/alerts",
    name: "create_alert",
    summary: "Add an alert by webhook",
    description: ADMIN,
    body: json(alertSchemas.newAlertSchema),
    status: 201,
    reply: alertSchemas.createdAlertSchema,
    run: async (c) => alerts.createAlert(c.env, c.var.caller, new URL(c.req.url).origin, await smallBody(c)),
  }),
  jsonRoute({
    method: "post",
    path: "/alerts/:id/test",
    name: "test_alert",
    summary: "Send an alert's receiver a test message",
    description: ADMIN,
    parameters: byId,
    reply: alertSchemas.testedAlertSchema,
    run: (c) => alerts.testAlert(c.env, c.var.caller, pathValue(c, "id")),
  }),
  jsonRoute({
    method: "delete",
    path: "/alerts/:id",
    name: "remove_alert",
    summary: "Remove an alert",
    description: ADMIN,
    parameters: byId,
    reply: alertSchemas.removedAlertSchema,
    run: (c) => alerts.removeAlert(c.env, c.var.caller, pathValue(c, "id")),
  }),
];
