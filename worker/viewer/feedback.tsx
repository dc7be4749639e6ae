/** @jsxRuntime automatic @jsxImportSource hono/jsx */
// What people said of a trace: verdict by verdict on its page, and as a badge in a list.
import type { JSX } from "hono/jsx/jsx-runtime";
import { plural } from "../numbers.ts";
import type { Outline } from "../queries/traces/get-trace.ts";
import type { TraceLinks } from "./links.ts";
import { Badge, Section, Table, Time } from "./parts.tsx";

type Verdict = Outline["feedback"][number];

function Score({ score }: { score: number }): JSX.Element {
  if (score === 0) return <Badge>0</Badge>;
  return score < 0 ? <Badge tone="high">{score}</Badge> : <Badge tone="good">+{score}</Badge>;
}

function Subject({ verdict, links }: { verdict: Verdict; links: TraceLinks }): JSX.Element {
  const { step_id, step_index } = verdict;
  if (step_id === undefined) return <>Trace</>;
  return step_index === undefined ? (
    <>A step that is not stored</>
  ) : (
    <a href={links.step(step_index, step_id)}>Step&nbsp;{step_index}</a>
  );
}

export function FeedbackSection({ feedback, links }: { feedback: Verdict[]; links: TraceLinks }): JSX.Element {
  const rows = feedback.map((verdict) => [
    verdict.damaged ? "Its stored content fails its checks." : (verdict.comment ?? ""),
    verdict.score === undefined ? "" : <Score score={verdict.score} />,
    <Subject verdict={verdict} links={links} />,
    <Time at={verdict.started_at} />,
  ]);
  return (
    <Section title="Feedback" id="feedback">
      <Table name="Feedback" columns={["Comment", "#Score", "#About", "~Given"]} rows={rows} />
    </Section>
  );
}

export function FeedbackBadge({ count, negative }: { count: number; negative: number }): JSX.Element {
  return negative > 0 ? (
    <Badge tone="high">{plural(negative, "negative score")}</Badge>
  ) : (
    <Badge>{count} feedback</Badge>
  );
}
