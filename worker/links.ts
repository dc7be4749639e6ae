// The viewer's addresses. People keep and send them, so a step goes by its id, which a late step does not change.

export const projectPath = (project: string): string => `/projects/${encodeURIComponent(project)}`;

export const tracePath = (project: string, traceId: string, stepId?: string): string =>
  `${projectPath(project)}/traces/${encodeURIComponent(traceId)}${stepId === undefined ? "" : `/steps/${encodeURIComponent(stepId)}`}`;

export const problemPath = (project: string, problemId: string): string =>
  `${projectPath(project)}/problems/${encodeURIComponent(problemId)}`;
