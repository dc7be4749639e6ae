/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import type * as z from "zod";
import { projectPath, tracePath } from "../links.ts";
import { plural } from "../numbers.ts";
import type { searchContextQuery } from "../queries/search/search-context.ts";
import { searchLimits } from "../analysis/text/search-limits.ts";
import { projectPage, type Site } from "./layout.tsx";
import { servedLinks, type TraceLinks, withQuery } from "./links.ts";
import { Empty, Pages } from "./parts.tsx";
import { Field, type Filters, Period } from "./forms.tsx";

type Found = z.output<typeof searchContextQuery.output>;

function Match({ match, links }: { match: Found["matches"][number]; links: TraceLinks }): JSX.Element {
  const { first_seen: first, last_seen: last, lost_at_step: lost, first_said: written, returned_by: results } = match;
  const [absent] = match.absent_steps;
  const unseen = results.find(({ reached_model }) => !reached_model);
  const snippet = first?.snippet ?? written?.snippet ?? results[0]?.snippet ?? match.first_error?.snippet;
  const places: [string, { step_index: number; step_id?: string } | null | undefined][] = [
    ["First seen", first],
    ["First absent", absent && { step_index: absent[0] }],
    ["Last seen", last],
    ["Gone", lost === undefined ? undefined : { step_index: lost }],
    ["Written", written],
    ["In the error", match.first_error],
    ["Not passed on", unseen],
  ];
  return (
    <li class="panel">
      <h2>
        <a href={links.trace}>{match.trace_id}</a>
      </h2>
      <p>{match.summary}</p>
      {snippet && <pre>{snippet}</pre>}
      <Pages
        name={`Steps of ${match.trace_id}`}
        links={places.map(([text, place]) => [
          `${text}: step ${place?.step_index}`,
          place && links.step(place.step_index, place.step_id),
        ])}
      />
    </li>
  );
}

/** What the pages of a search have come to. The link to the next page carries it, so that each can speak for all. */
export interface Tally {
  searched: number;
  hasMatch: boolean;
  unsearchedSteps: number;
  /** Whether a page had to leave traces out, as damaged or out of reach. It named them itself. */
  hasGaps: boolean;
}

/** Reads the `so_far` of a link. Anything else counts as the start of a search. */
export function readTally(text = ""): Tally {
  const [, ...counts] = /^(\d{1,9})-([01])-(\d{1,12})-([01])$/.exec(text) ?? [];
  const [searched = 0, matches = 0, unsearchedSteps = 0, gaps = 0] = counts.map(Number);
  return { searched, hasMatch: matches === 1, unsearchedSteps, hasGaps: gaps === 1 };
}

const writeTally = ({ searched, hasMatch, unsearchedSteps, hasGaps }: Tally): string =>
  [searched, Number(hasMatch), unsearchedSteps, Number(hasGaps)].join("-");

function tallyWith(earlier: Tally, found: Found, isOneTrace: boolean): Tally {
  return {
    searched: isOneTrace ? 1 : earlier.searched + found.traces_searched,
    hasMatch: earlier.hasMatch || found.matches.length > 0,
    unsearchedSteps: earlier.unsearchedSteps + (found.unsearched_steps ?? 0),
    hasGaps: earlier.hasGaps || Boolean(found.damaged_traces ?? found.unreachable_databases),
  };
}

function Verdict({ site, filters, found, tally }: ResultProps): JSX.Element {
  const { trace_id } = filters;
  const searched = plural(tally.searched, "trace");
  const unfinished = found.next_cursor && "The search is not finished.";
  const limits = [
    ...searchLimits({ unsearched_steps: tally.unsearchedSteps }),
    ...(tally.hasGaps ? ["Some traces could not be searched."] : []),
  ].join(" ");
  if (tally.hasMatch)
    return (
      <p>
        Found in a search of {searched}. {unfinished} {limits}
      </p>
    );
  return (
    <Empty title={`${unfinished ? "Nothing so far" : "Not found"} in ${searched}`}>
      <p>
        {unfinished || "Try a shorter part of the text."} {limits}{" "}
        {trace_id && <a href={tracePath(site.project, trace_id)}>Back to the trace</a>}
      </p>
    </Empty>
  );
}

interface ResultProps {
  site: Site;
  filters: Filters;
  found: Found;
  tally: Tally;
}

/** The viewer's script follows the link to the next page, and joins the pages by these ids. */
function Results(props: ResultProps): JSX.Element {
  const { site, filters, found, tally } = props;
  const next = { ...filters, cursor: found.next_cursor, so_far: writeTally(tally) };
  const further = found.next_cursor && withQuery(`${projectPath(site.project)}/search`, next);
  return (
    <>
      <div id="verdict" role="status">
        <Verdict {...props} />
      </div>
      <div id="left-out">
        {searchLimits({ ...found, unsearched_steps: 0 }).map((limit) => (
          <p class="muted">{limit}</p>
        ))}
      </div>
      <ul id="matches" class="stack">
        {found.matches.map((match) => (
          <Match match={match} links={servedLinks(site.project, match.trace_id)} />
        ))}
      </ul>
      <div id="further">
        <Pages name="Pages" links={[["Search further", further]]} />
      </div>
    </>
  );
}

export function searchPage(site: Site, filters: Filters, found: Found | undefined, earlier: Tally): JSX.Element {
  const { query, trace_id } = filters;
  return projectPage(
    site,
    "Search",
    "Search",
    <>
      <h1>When did the model see it?</h1>
      <form class="filters" role="search">
        <label class="grow">
          Text in a request, a reply, an error or a tool result
          <input type="search" name="query" value={query} maxlength={500} required autofocus={!found} />
        </label>
        <Field label="Only in this trace" name="trace_id" filters={filters} />
        {trace_id === undefined && (
          <>
            <Field label="Agent" name="agent_name" filters={filters} />
            <Field label="Metadata (key=value)" name="metadata" filters={filters} />
            <Period filters={filters} />
          </>
        )}
        <button type="submit">Search</button>
      </form>
      {found ? (
        <Results
          site={site}
          filters={filters}
          found={found}
          tally={tallyWith(earlier, found, trace_id !== undefined)}
        />
      ) : (
        <p class="muted">Case and spacing do not count. The newest traces are searched first.</p>
      )}
    </>,
  );
}
