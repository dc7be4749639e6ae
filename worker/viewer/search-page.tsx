/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import type * as z from "zod";
import { projectPath, tracePath } from "../links.ts";
import { plural } from "../numbers.ts";
import type { searchContextQuery } from "../queries/search/search-context.ts";
import { searchLimits } from "../analysis/text/search-limits.ts";
import { missingNotes } from "../queries/support/missing.ts";
import { projectPage, type Site } from "./layout.tsx";
import { servedLinks, type TraceLinks, withQuery } from "./links.ts";
import { Empty, Pages } from "./parts.tsx";
import type { Filters } from "./project-pages.tsx";

type Found = z.output<typeof searchContextQuery.output>;

function Match({ match, links }: { match: Found["matches"][number]; links: TraceLinks }): JSX.Element {
  const { first_seen: first, last_seen: last, lost_at_step: lost, first_said: written, returned_by: results } = match;
  const [absent] = match.absent_steps;
  const unseen = results.find(({ reached_model }) => !reached_model);
  const snippet = first?.snippet ?? written?.snippet ?? results[0]?.snippet;
  const places: [string, { step_index: number; step_id?: string } | null | undefined][] = [
    ["First seen", first],
    ["First absent", absent && { step_index: absent[0] }],
    ["Last seen", last],
    ["Gone", lost === undefined ? undefined : { step_index: lost }],
    ["Written", written],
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

export function searchPage(site: Site, filters: Filters, found: Found | undefined): JSX.Element {
  const here = `${projectPath(site.project)}/search`;
  const { query, trace_id } = filters;
  return projectPage(
    site,
    "Search",
    "Search",
    <>
      <h1>When did the model see it?</h1>
      <form class="filters" role="search">
        <label class="grow">
          Text in a request, a reply or a tool result
          <input type="search" name="query" value={query} maxlength={500} required autofocus={!found} />
        </label>
        <label>
          Only in this trace
          <input type="search" name="trace_id" value={trace_id} />
        </label>
        <button type="submit">Search</button>
      </form>
      {!found && <p class="muted">Case and spacing do not count. The newest traces are searched first.</p>}
      {found?.matches.length === 0 && (
        <Empty title={`Not found in ${plural(found.traces_searched, "trace")}`}>
          <p>
            {found.next_cursor ? "The search is not finished." : "Try a shorter part of the text."}{" "}
            {trace_id && <a href={tracePath(site.project, trace_id)}>Back to the trace</a>}
          </p>
        </Empty>
      )}
      {found && [...searchLimits(found), ...missingNotes(found)].map((limit) => <p class="muted">{limit}</p>)}
      <ul class="stack">
        {found?.matches.map((match) => (
          <Match match={match} links={servedLinks(site.project, match.trace_id)} />
        ))}
      </ul>
      <Pages
        name="Pages"
        links={[["Search further", found?.next_cursor && withQuery(here, { ...filters, cursor: found.next_cursor })]]}
      />
    </>,
  );
}
