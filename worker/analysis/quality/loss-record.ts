// What a step's summary keeps of the content that its conversation has lost.

/** A block whose return would make good a loss. */
export interface MissedBlock {
  key: string;
  /** The lasting loss that its return undoes. It is 0 for the one block that stands for all the fading loss. */
  cost: number;
}

/** Each number is a share of the context's worth, from 0 to 1. */
export interface Losses {
  /** Important content, whose loss counts for as long as it is missing. */
  lasting: number;
  /** Other content, whose loss counts for less as new messages come. */
  fading: number;
  /** The part of those two that this very step lost. */
  recent: number;
  missed: MissedBlock[];
}
