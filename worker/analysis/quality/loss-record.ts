// What a step's summary keeps of the content that its conversation has lost.

/** A block whose return makes good a loss: its own lasting one, or with a cost of 0 all that is fading. */
export type Missed = [key: string, cost: number];

/** Shares of the context's worth: lost for good, lost and fading, and of those what this step lost. */
export type Losses = [lasting: number, fading: number, recent: number, missed?: Missed[]];
