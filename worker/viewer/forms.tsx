/** @jsxRuntime automatic @jsxImportSource hono/jsx */
// The controls of the forms that filter a page.
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Site } from "./layout.tsx";

export type Filters = Record<string, string | undefined>;

export const isFiltered = (filters: Filters): boolean => Object.values(filters).some(Boolean);

export const Field = ({
  label,
  name,
  filters,
  hint,
}: {
  label: string;
  name: string;
  filters: Filters;
  hint?: string;
}): JSX.Element => (
  <label class={name === "query" ? "grow" : undefined}>
    {label}
    <input type="search" placeholder={hint} name={name} value={filters[name]} />
  </label>
);

export const Choice = ({
  label,
  name,
  filters,
  options,
}: {
  label: string;
  name: string;
  filters: Filters;
  options: Record<string, string> | [value: string, text: string][];
}): JSX.Element => (
  <label>
    {label}
    <select name={name}>
      {(Array.isArray(options) ? options : Object.entries(options)).map(([value, text]) => (
        <option value={value} selected={value === filters[name]}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

/** These take text, since a date picker could not hold a duration. */
export const Period = ({ filters }: { filters: Filters }): JSX.Element => (
  <>
    <Field label="From (UTC)" name="since" hint="7d, or a date" filters={filters} />
    <Field label="To (UTC)" name="until" hint="now" filters={filters} />
  </>
);

/** The filters that every question about a whole project takes. */
export const Scope = ({ site, filters }: { site: Site; filters: Filters }): JSX.Element => (
  <>
    <Field label="Agent" name="agent_name" filters={filters} />
    {site.role === "read" && <Field label="Metadata (key=value)" name="metadata" filters={filters} />}
    <Period filters={filters} />
    <button type="submit">Apply</button>
  </>
);
