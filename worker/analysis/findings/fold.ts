// Folds what each step showed into findings, in the light of the steps that came after it.
import { advancesConversation, isSibling } from "../lineage/relation.ts";
import { sideCallsOf } from "../lineage/side-calls.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis } from "../summary/trace-summary.ts";
import { traitsOf } from "./catalogue.ts";
import { deadToolFindings } from "./detectors/dead-tools.ts";
import { type Finding, firstStepOf, toFinding } from "./finding.ts";
import { causeKey, type Rebilled } from "./observation.ts";
import { isAtLeast, isHarmful } from "./severity.ts";

/** Answers whether something that a step lacked, or failed at, turned up in a later step. */
class LaterSteps {
  /** For each tagged text and each retry key, with an agent's name: the last step that had it, or succeeded. */
  readonly #lastByAgent = new Map<string, number>();
  /** For each recorded tool call: the last step that held its result, whichever agent that was. */
  readonly #lastDelivery = new Map<string | number, number>();

  /** For each conversation, and each step that another starts anew from: the last such step that was answered. */
  readonly #lastAnswered = new Map<number | undefined, number>();
  readonly #continued = new Set<number | undefined>();
  readonly #finished = new Set<number | undefined>();

  constructor(summaries: StepSummary[], sideCalls: Set<number>) {
    for (const [index, step] of summaries.entries()) {
      const { agent, tags = [], succeeded = [], links = [], retrieved = [] } = step;
      // A tagged text that only another conversation has is not back in this one.
      const isMainLine = !sideCalls.has(index) && !isSibling(step);
      for (const key of [...(isMainLine ? tags : []), ...succeeded]) this.#lastByAgent.set(`${key} ${agent}`, index);
      for (const record of [...links.map((link) => link.record), ...retrieved]) this.#lastDelivery.set(record, index);
      if (advancesConversation(step)) this.#continued.add(step.parent);
      if (step.state !== "ok") continue;
      if (step.finishesReply) this.#finished.add(step.parent);
      this.#lastAnswered.set(step.conversation, index);
      this.#lastAnswered.set(step.parent, index);
    }
  }

  continue(step: number | undefined): boolean {
    return step !== undefined && this.#continued.has(step);
  }

  finish(step: number): boolean {
    return this.#finished.has(step);
  }

  recoverFrom({ conversation }: StepSummary, step: number): boolean {
    return [conversation, step].some((key) => (this.#lastAnswered.get(key) ?? -1) > step);
  }

  have(key: string | number | undefined, agent: string | undefined, after: number): boolean {
    if (key === undefined) return false;
    const last = this.#lastByAgent.get(`${key} ${agent}`) ?? this.#lastDelivery.get(key);
    return last !== undefined && last > after;
  }
}

function addRebilled(a: Rebilled | undefined, b: Rebilled | undefined): Rebilled | undefined {
  if (!a || !b) return a ?? b;
  // The dollars are shown as the price of the tokens, so they are unknown if any of those has no price.
  const dollars = a.dollars === null || b.dollars === null ? null : a.dollars + b.dollars;
  return { tokens: a.tokens + b.tokens, dollars };
}

/** Adds a later step's occurrence of the same fault to `finding`. */
function absorb(finding: Finding, occurrence: Finding): void {
  if (!isAtLeast(finding.severity, occurrence.severity)) {
    finding.severity = occurrence.severity;
    finding.worst = occurrence;
  }
  finding.count += occurrence.count;
  finding.later.push(occurrence);
  if (finding.steps.at(-1) !== firstStepOf(occurrence)) finding.steps.push(firstStepOf(occurrence));
  finding.rebilled = addRebilled(finding.rebilled, occurrence.rebilled);
}

/** A finding, and the key under which later occurrences join it. */
interface Filed {
  key: string;
  finding: Finding;
}

class Folder {
  readonly findings: Finding[] = [];
  readonly #byKey = new Map<string, Finding>();
  readonly #sideCalls: Set<number>;
  readonly #later: LaterSteps;

  constructor(summaries: StepSummary[]) {
    this.#sideCalls = sideCallsOf(summaries);
    this.#later = new LaterSteps(summaries, this.#sideCalls);
  }

  addStep(summary: StepSummary, step: number): void {
    const { agent, observations = [] } = summary;
    const isSideCall = this.#sideCalls.has(step);
    const standing = observations
      .filter(({ cause }) => !(isSideCall && traitsOf(cause).comparesWithParent))
      .filter(({ withdrawnBy }) => !this.#later.have(withdrawnBy, agent, step))
      .filter(({ unlessContinued }) => !this.#later.continue(unlessContinued));
    // Causes go first, so that each consequence finds the finding that it belongs under.
    const inOrder = [...standing.filter(({ causedBy }) => !causedBy), ...standing.filter(({ causedBy }) => causedBy)];

    const causesInStep = new Map<string | undefined, Filed>();
    for (const observation of inOrder) {
      const occurrence = toFinding(observation, agent, [step]);
      const isRetried = this.#later.have(observation.retryKey, agent, step);
      if (isRetried) {
        occurrence.severity = "info";
        occurrence.harmlessBecause = "A retry succeeded.";
      }
      if (observation.ifRecovered && this.#later.recoverFrom(summary, step)) {
        occurrence.severity = observation.ifRecovered;
        occurrence.detail += " The agent went on, and a later call was answered.";
      }
      if (observation.ifFinished && this.#later.finish(step)) {
        occurrence.severity = observation.ifFinished;
        occurrence.detail += " The next call had the model write the rest.";
      }
      const key = `${causeKey(observation)} ${isRetried} ${agent}`;
      const cause = causesInStep.get(observation.causedBy);
      if (cause) this.#file(cause.finding.consequences, `${cause.key} ${key}`, occurrence);
      else causesInStep.set(causeKey(observation), this.#file(this.findings, key, occurrence));
    }
  }

  /** Adds an occurrence to the finding with its key, or else to `list` as a new finding. */
  #file(list: Finding[], key: string, occurrence: Finding): Filed {
    const known = this.#byKey.get(key);
    if (known) {
      absorb(known, occurrence);
      return { key, finding: known };
    }
    if (occurrence.beganAt !== undefined) occurrence.steps.unshift(occurrence.beganAt);
    list.push(occurrence);
    this.#byKey.set(key, occurrence);
    return { key, finding: occurrence };
  }
}

/** In the order of their first step, and those that are only `info` last. With `lastStep`, as far as that step. */
export function findingsOf({ summaries, traceSummary }: TraceAnalysis, lastStep = Infinity): Finding[] {
  const folder = new Folder(summaries);
  for (const [index, step] of summaries.slice(0, lastStep + 1).entries()) folder.addStep(step, index);
  const ofWholeTrace = (traceSummary.observations ?? []).map((observation) =>
    toFinding(observation, summaries[observation.steps[0]!]?.agent, observation.steps),
  );
  return [...folder.findings, ...ofWholeTrace, ...deadToolFindings(summaries)].sort(
    (a, b) => Number(isHarmful(b)) - Number(isHarmful(a)) || firstStepOf(a) - firstStepOf(b),
  );
}
