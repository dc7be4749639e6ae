/** @jsxRuntime automatic @jsxImportSource hono/jsx */
// A project's agents, and its traces.
import type { JSX } from "hono/jsx/jsx-runtime";
import type * as z from "zod";
import { FINDING_TYPES } from "../analysis/findings/catalogue.ts";
import { asText } from "../formats/json.ts";
import { projectPath, tracePath } from "../links.ts";
import { hasPartialTotal, AT_LEAST_NOTE, atLeast, money, percent, plural, score, whole } from "../numbers.ts";
import { missingNotes } from "../queries/support/missing.ts";
import type { listTracesQuery } from "../queries/traces/list-traces.ts";
import type { FleetView } from "../queries/views/view-fleet.ts";
import { clip } from "../text.ts";
import { words } from "./api-names.ts";
import { Choice, Field, type Filters, isFiltered, Period } from "./forms.tsx";
import { projectPage, type Site } from "./layout.tsx";
import { FeedbackBadge } from "./feedback.tsx";
import { withQuery } from "./links.ts";
import { Badge, Empty, Notes, Pages, Table, Time } from "./parts.tsx";
import { forViewer } from "./vocabulary.ts";

export type Listing = z.output<typeof listTracesQuery.output>;

export const STILL_ANALYSING = "Some traces are still being analysed. Reload the page to go on.";

export const FirstSteps = ({ origin }: Site): JSX.Element => (
  <Empty title="No traces yet">
    <p>
      Set <code>CTXTRAIL_URL</code> to <code>{origin}</code> and <code>CTXTRAIL_KEY</code> to a key that can send, then
      wrap your agent's client:
    </p>
    <pre>{`import { startTrace } from "@ctxtrail/sdk";

const trace = startTrace({ agent: "support" });
const openai = trace.wrap(new OpenAI());
// … run the agent …
await trace.flush();`}</pre>
    <p>
      Or load a file with <code>ctxtrail import FILE</code>.
    </p>
  </Empty>
);

const BADGES = 3;

const FindingTypes = ({ types }: { types: string[] }): JSX.Element => (
  <div class="badges">
    {types.slice(0, BADGES).map((type) => (
      <Badge tone="medium">{words(type)}</Badge>
    ))}
    {types.length > BADGES && <Badge>{types.length - BADGES} more</Badge>}
  </div>
);

function TraceFindings({ trace }: { trace: Listing["traces"][number] }): JSX.Element {
  if (trace.has_anomalies) return <FindingTypes types={trace.findings ?? ["findings"]} />;
  if (trace.analysis) return <Badge>analysing</Badge>;
  if (trace.has_anomalies === null || trace.step_count === 0) return <Badge>not checked</Badge>;
  if (trace.partly_checked) return <Badge>none found, partly checked</Badge>;
  return <Badge tone="good">none found</Badge>;
}

const NoFindings = ({ isPartlyChecked }: { isPartlyChecked: boolean }): JSX.Element =>
  isPartlyChecked ? <Badge>no findings, partly checked</Badge> : <Badge tone="good">no findings</Badge>;

export function agentsPage(site: Site, filters: Filters, fleet: FleetView): JSX.Element {
  const home = projectPath(site.project);
  const here = `${home}/agents`;
  const { since, until } = filters;
  const rows = fleet.agents.map((agent) => {
    const list = (more: Filters): string =>
      withQuery(`${home}/traces`, { agent_name: agent.agent_name, since, until, ...more });
    const worst = agent.worst_traces[0];
    return [
      <a class="strong" href={list({})}>
        {agent.agent_name ?? "(unnamed)"}
      </a>,
      agent.traces_with_findings === 0 ? (
        <NoFindings isPartlyChecked={agent.traces_partly_checked !== undefined} />
      ) : (
        <>
          <a href={list({ has_anomalies: "true" })}>
            {whole(agent.traces_with_findings)} of {plural(agent.traces, "trace")}
          </a>
          <FindingTypes types={agent.findings.map(({ type }) => type)} />
        </>
      ),
      <>
        {score(agent.quality)}
        {agent.patterns.map(({ name }) => (
          <div class="muted">{name}</div>
        ))}
      </>,
      whole(agent.traces),
      whole(agent.steps),
      percent(agent.cache_hit_rate),
      atLeast(money(agent.cost_usd), agent.steps_without_cost),
      worst && <a href={tracePath(site.project, worst.trace_id)}>{clip(worst.trace_id, 40)}</a>,
      <Time at={agent.last_active_at} />,
    ];
  });
  const rankings = {
    "": "Overall health",
    findings: "Findings",
    quality: "Quality",
    cache: "Cache hits",
    cost: "Cost",
  };
  return projectPage(
    site,
    "Agents",
    "Agents",
    <>
      <h1>Agents</h1>
      {fleet.trace_count === 0 && !isFiltered(filters) ? (
        <FirstSteps {...site} />
      ) : (
        <>
          <form class="filters">
            <Choice label="Worst first by" name="rank_by" filters={filters} options={rankings} />
            <Period filters={filters} />
            <button type="submit">Apply</button>
          </form>
          <Notes
            notes={[
              fleet.analysis && STILL_ANALYSING,
              ...missingNotes(fleet, fleet.trace_count),
              fleet.coverage && forViewer(fleet.coverage),
              fleet.agents.some((agent) => agent.cost_usd !== null && agent.steps_without_cost) && AT_LEAST_NOTE,
            ]}
          />
          {rows.length > 0 ? (
            <Table
              name="Agents"
              columns={[
                "Agent",
                "Findings",
                "#Quality",
                "~#Traces",
                "~#Steps",
                "~#Cache hits",
                "~#Cost",
                "~Worst trace",
                "~Last active",
              ]}
              rows={rows}
            />
          ) : (
            <Empty title="No agent made a call in this period">
              <a href={here}>Show all time</a>
            </Empty>
          )}
          <Pages
            name="Pages"
            links={[["More agents", fleet.next_cursor && withQuery(here, { ...filters, cursor: fleet.next_cursor })]]}
          />
        </>
      )}
      <p class="muted">
        To ask a model about these traces, give your MCP client <code>{site.origin}/mcp</code>.
      </p>
    </>,
  );
}

export function TraceTable({ site, traces }: { site: Site; traces: Listing["traces"] }): JSX.Element {
  const rows = traces.map((trace) => [
    <>
      <a class="strong" href={tracePath(site.project, trace.trace_id)}>
        {trace.trace_id}
      </a>
      <div class="muted line">
        {Object.entries(trace.metadata)
          .slice(0, 4)
          .map(([key, value]) => `${key}: ${clip(asText(value), 40)}`)
          .join(" · ")}
      </div>
    </>,
    trace.agents?.join(", ") ?? trace.agent_name ?? "–",
    <>
      <TraceFindings trace={trace} /> {trace.feedback && <FeedbackBadge {...trace.feedback} />}
    </>,
    whole(trace.step_count),
    atLeast(whole(trace.total_tokens), trace.steps_without_usage),
    atLeast(money(trace.total_cost_usd), trace.steps_without_cost),
    <Time at={trace.last_step_at ?? trace.created_at} />,
  ]);
  return (
    <Table
      name="Traces"
      columns={["Trace", "~Agent", "Findings", "#Steps", "~#Tokens", "~#Cost", "~Last active"]}
      rows={rows}
    />
  );
}

const ANY_TYPE = { "": "Any", ...Object.fromEntries(FINDING_TYPES.map((type) => [type, words(type)])) };

/** Other pages link here with these. Each has a field only while it is set, so that it can be seen and cleared. */
const LINKED_FILTERS = { problem_id: "Problem", metadata: "Metadata (key=value)", started_before: "Began by (UTC)" };

export function tracesPage(
  site: Site,
  filters: Filters,
  { traces, in_use, analysis, next_cursor, ...missing }: Listing,
): JSX.Element {
  const here = `${projectPath(site.project)}/traces`;
  return projectPage(
    site,
    "Traces",
    "Traces",
    <>
      <h1>Traces</h1>
      {traces.length === 0 && !isFiltered(filters) ? (
        <FirstSteps {...site} />
      ) : (
        <>
          <form class="filters" role="search">
            {site.role === "read" && <Field label="Trace id or metadata value" name="query" filters={filters} />}
            <Field label="Agent" name="agent_name" filters={filters} />
            <Choice
              label="Findings"
              name="has_anomalies"
              filters={filters}
              options={{ "": "Any", true: "With findings", false: "Without" }}
            />
            <Choice label="Type of finding" name="finding_type" filters={filters} options={ANY_TYPE} />
            <Choice
              label="Feedback"
              name="feedback"
              filters={filters}
              options={{ "": "Any or none", negative: "Negative", positive: "Positive", any: "Some" }}
            />
            <Field label="Release" name="version" filters={filters} />
            {Object.entries(LINKED_FILTERS).map(
              ([name, label]) => filters[name] && <Field label={label} name={name} filters={filters} />,
            )}
            <Period filters={filters} />
            <button type="submit">Apply</button>
          </form>
          <Notes
            notes={[
              analysis && STILL_ANALYSING,
              ...missingNotes(missing),
              traces.some(hasPartialTotal) && AT_LEAST_NOTE,
            ]}
          />
          {traces.length > 0 ? (
            <TraceTable site={site} traces={traces} />
          ) : (
            <Empty title={next_cursor ? "No match among these traces" : "No trace matches"}>
              {in_use && in_use.agents.length > 0 && <p>The recent agents are {in_use.agents.join(", ")}.</p>}
              <p>
                <a href={here}>Clear the filters</a>
                {filters.query && (
                  <>
                    , or{" "}
                    <a href={withQuery(`${projectPath(site.project)}/search`, { query: filters.query })}>
                      look for that text in what the models saw
                    </a>
                  </>
                )}
                .
              </p>
            </Empty>
          )}
          <Pages
            name="Pages"
            links={[
              ["Newest", filters.cursor && withQuery(here, { ...filters, cursor: undefined })],
              ["Older traces", next_cursor && withQuery(here, { ...filters, cursor: next_cursor })],
            ]}
          />
        </>
      )}
    </>,
  );
}
