// What the agent is working on, and how that has changed.
import { demand, isTexts } from "./check.ts";
import { featuresOf } from "./features.ts";
import type { DiagnosticSnapshot, TaskState } from "./reports.ts";
import type { Task } from "./types.ts";

const MAX_LENGTH = 2000;
const MAX_KEYWORDS = 50;
/** A new description that keeps this share of the old one's terms refines the task, and does not change it. */
const REFINEMENT = 0.7;
const GRACE_REPORTS = 2;
const STALE_REPORTS = 5;
const KEPT_CHANGES = 20;

type Change = DiagnosticSnapshot["taskState"]["history"][number];

export interface TaskRecord {
  current: Required<Task> | null;
  history: Change[];
  /** Reports still to come in which a gap is only watched, and reports made since the task was set. */
  grace: number;
  age: number;
}

const tidy = (text: string): string => text.replace(/\s+/g, " ").trim();
const tidyList = (texts: string[]): string[] => [...new Set(texts.map(tidy).filter(Boolean))].sort();

export function readTask(given: Task | string): Required<Task> {
  const {
    description,
    keywords = [],
    relatedOrigins = [],
    relatedTags = [],
  } = typeof given === "string" ? { description: given } : given;
  demand(typeof description === "string" && tidy(description), "A task needs a description.");
  demand(
    [keywords, relatedOrigins, relatedTags].every(isTexts),
    "A task's keywords, relatedOrigins and relatedTags must be arrays of strings.",
  );
  const task = {
    description: tidy(description),
    keywords: tidyList(keywords.map((each) => each.toLowerCase())),
    relatedOrigins: tidyList(relatedOrigins),
    relatedTags: tidyList(relatedTags),
  };
  demand(task.description.length <= MAX_LENGTH, "A task's description can have at most 2,000 characters.");
  demand(task.keywords.length <= MAX_KEYWORDS, "A task can have at most 50 keywords.");
  return task;
}

function transitionOf(was: Task | null, now: Task | null): Change["type"] {
  if (!was || !now) return now ? "new" : "clear";
  if (JSON.stringify(was) === JSON.stringify(now)) return "same";
  const before = featuresOf(was.description).terms;
  const after = featuresOf(now.description).terms;
  const kept = [...before].filter((term) => after.has(term)).length / (before.size || 1);
  return was.description === now.description || kept >= REFINEMENT ? "refinement" : "change";
}

export function changeTask(record: TaskRecord, task: Required<Task> | null): Change["type"] {
  const type = transitionOf(record.current, task);
  record.current = task;
  record.age = 0;
  if (type === "change") record.grace = GRACE_REPORTS;
  if (type === "clear") record.grace = 0;
  if (type !== "same") {
    const change = { type, timestamp: Date.now(), description: task?.description ?? null };
    record.history = [...record.history, change].slice(-KEPT_CHANGES);
  }
  return type;
}

export const taskStateOf = ({ current, history, grace, age }: TaskRecord): TaskState => ({
  state: current ? "active" : "unset",
  description: current?.description ?? null,
  lastTransition: history.at(-1)?.type ?? null,
  gracePeriodActive: grace > 0,
  stale: current !== null && age >= STALE_REPORTS,
});
