// All that one lens knows. The modules that assess, plan and change a window work on this.
import { demand, isCount, isTexts, isWithin } from "./check.ts";
import { type LedgerState, newLedger } from "./continuity.ts";
import { Diagnostics } from "./diagnostics.ts";
import { ConfigurationError } from "./errors.ts";
import { Emitter, type Handlers, type LensEvents } from "./events.ts";
import { type PatternStates, THRESHOLDS } from "./patterns.ts";
import { Providers } from "./providers.ts";
import { Repeats } from "./repeats.ts";
import { PATTERN_NAMES, type PatternName, type QualityReport } from "./reports.ts";
import type { ScoringState } from "./scores.ts";
import type { TaskRecord } from "./task.ts";
import type { CustomPattern, EmbeddingProvider, Settings, Tokenizer } from "./types.ts";
import { Window } from "./window.ts";

/** In these scripts nothing marks where a word ends. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

export interface LensConfig extends Partial<Settings> {
  /** In tokens. */
  capacity: number;
  tokenizer?: Tokenizer;
  embeddingProvider?: EmbeddingProvider;
  customPatterns?: CustomPattern[];
  /** Handlers to have from the start. */
  on?: Handlers<LensEvents>;
}

/** What is kept between reports, as plain data. */
export interface Memory {
  settings: Settings;
  task: TaskRecord;
  ledger: LedgerState;
  patterns: PatternStates;
  baseline: QualityReport["baseline"];
  /** Whether seeds wait for the first `add` to fix the baseline, and whether there has been one. */
  isSeeding: boolean;
  hasAdded: boolean;
  isOverCeiling: boolean;
  reports: number;
  plans: number;
}

function settingsOf(config: LensConfig): Settings {
  const check = (isRight: boolean, message: string): void => demand(isRight, message, ConfigurationError);
  check(isCount(config?.capacity, 1), "capacity must be a whole number of tokens, 1 or more.");
  const { capacity, retainEvictedContent = true, pinnedCeilingRatio = 0.5, hysteresisMargin = 0.03 } = config;
  const { patternThresholds = {}, suppressedPatterns = [], embeddingCacheSize = 4096 } = config;
  check(isWithin(pinnedCeilingRatio, 0, 1), "pinnedCeilingRatio must be from 0 to 1.");
  check(isWithin(hysteresisMargin, 0.01, 0.1), "hysteresisMargin must be from 0.01 to 0.1.");
  check(isCount(embeddingCacheSize), "embeddingCacheSize must be a whole number.");
  check(isTexts(suppressedPatterns), "suppressedPatterns must be an array of names.");
  for (const [name, given] of Object.entries(patternThresholds)) {
    check(name in THRESHOLDS, `patternThresholds has "${name}". The patterns are ${PATTERN_NAMES.join(", ")}.`);
    const { watch, warning, critical } = { ...THRESHOLDS[name as PatternName], ...given };
    // Saturation worsens as its signal rises, and the others as theirs fall.
    const low = name === "saturation" ? watch : critical;
    const high = name === "saturation" ? critical : watch;
    check(
      low >= 0 && low < warning && warning < high && high <= 1,
      `The thresholds of ${name} must be from 0 to 1, and each graver than the one before.`,
    );
  }
  return structuredClone({
    capacity,
    retainEvictedContent,
    pinnedCeilingRatio,
    hysteresisMargin,
    patternThresholds,
    suppressedPatterns,
    embeddingCacheSize,
  });
}

export function checkProvider(
  provider: Tokenizer | EmbeddingProvider | null | undefined,
  method: "count" | "embed",
): void {
  if (provider == null) return;
  const { name, [method]: work, range = [0, 1] } = provider as unknown as Record<string, unknown>;
  demand(
    typeof name === "string" && typeof work === "function",
    `A provider needs a name, and the method ${method}.`,
    ConfigurationError,
  );
  demand(
    (range as number[])[0]! < (range as number[])[1]!,
    "An embedder's range must be two cosines, the lower first.",
    ConfigurationError,
  );
}

export class State implements ScoringState {
  readonly window = new Window();
  readonly repeats = new Repeats();
  readonly diagnostics = new Diagnostics();
  readonly events = new Emitter<LensEvents>((error, name) =>
    this.diagnostics.warn(`A handler of ${name} threw: ${String(error)}`),
  );
  readonly custom: CustomPattern[] = [];
  readonly providers: Providers;
  memory: Memory;
  task: ScoringState["task"];

  constructor(config: LensConfig) {
    const settings = settingsOf(config);
    checkProvider(config.tokenizer, "count");
    checkProvider(config.embeddingProvider, "embed");
    this.providers = new Providers(
      config.tokenizer,
      config.embeddingProvider,
      settings.embeddingCacheSize,
      this.diagnostics.warn,
    );
    const task = { current: null, history: [], grace: 0, age: 0 };
    this.memory = {
      settings,
      task,
      ledger: newLedger(),
      patterns: {},
      baseline: null,
      isSeeding: false,
      hasAdded: false,
      isOverCeiling: false,
      reports: 0,
      plans: 0,
    };
    for (const [name, handler] of Object.entries(config.on ?? {}))
      this.events.on(name as keyof LensEvents, handler as () => void);
  }

  emit<Name extends keyof LensEvents>(name: Name, event: LensEvents[Name]): unknown[] {
    this.diagnostics.note(name, event);
    return this.events.emit(name, event);
  }

  readTask(): void {
    const { current } = this.memory.task;
    const asWholeWord = (word: string): RegExp => {
      const literal = word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
      return new RegExp(UNSPACED.test(word) ? literal : `(?<![\\p{L}\\p{N}])${literal}(?![\\p{L}\\p{N}])`, "iu");
    };
    this.task = current
      ? {
          ...current,
          reading: this.providers.read([current.description])[0]!,
          patterns: current.keywords.map(asWholeWord),
        }
      : undefined;
  }

  /** Reads every text again, as after a change of provider. */
  readAll(): void {
    const held = this.window.entries.filter(({ segment }) => segment.content !== null);
    const readings = this.providers.read(held.map(({ segment }) => segment.content!));
    for (const [at, entry] of held.entries()) entry.reading = readings[at];
    this.readTask();
  }

  /** Warns once each time that pinned content passes its share of the capacity. */
  watchCeiling(): void {
    const { capacity, pinnedCeilingRatio } = this.memory.settings;
    const { pinnedTokens } = this.window.capacity(capacity);
    const ceiling = capacity * pinnedCeilingRatio;
    const wasOver = this.memory.isOverCeiling;
    this.memory.isOverCeiling = pinnedTokens > ceiling;
    if (pinnedTokens > ceiling && !wasOver) this.emit("pinnedCeilingWarning", { pinnedTokens, ceiling });
  }
}
