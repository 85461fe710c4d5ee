import type { ResilientInit } from "../types/options.js";
import type { Outcome, Status } from "../types/status.js";
import type { SubmissionBody } from "./payload.js";
import type { SubmissionStorage } from "./saved-job.js";

export type { SubmissionBody, SubmissionStorage };

/** Any call option but those that a submission sets itself. */
export type SubmitInit = Omit<ResilientInit, "body" | "jobId" | "resume" | "startedAt">;

export interface SubmissionOptions extends SubmitInit {
  /** Tells this form from the app's others. Its job is stored under it. */
  name: string;
  url: string | URL;
  /** Default `sessionStorage`. */
  storage?: SubmissionStorage | undefined;
}

/** One form's job. */
export interface Submission {
  /** The same body again shares the job, or repeats its success. Rejects only for a caller's mistake, with nothing sent. */
  submit(this: void, body?: SubmissionBody, init?: SubmitInit): Promise<Outcome>;
  /** Does what the status's `next` asks: checks, and sends the last body again if that is safe. `undefined` with no job. */
  recover(this: void): Promise<Outcome | undefined>;
  /** Forgets a settled job, so that the same body can be sent anew. It never forgets one in doubt. */
  reset(this: void): void;
  getSnapshot(this: void): Status | undefined;
  /** The listener gets `undefined` when the job is forgotten. */
  subscribe(this: void, listener: (status: Status | undefined) => void): () => void;
}
