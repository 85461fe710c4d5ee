// What the queue and Workers entries need of a client, beside its public methods.

import { callerMistake } from "../core/mistake.js";
import type { Checkpoint, Snapshot, PlanPreview, Polled, Recollection } from "../generated/client.js";
import type { CallbackName } from "../types/events.js";
import type { ClientOptions, ResilientInit } from "../types/options.js";
import type { Outcome, Status } from "../types/status.js";
import type { CallArguments, Input } from "./arguments.js";
import type { Blame } from "./callbacks.js";

/** How one round of a stored job differs from a call of `send`. */
export interface RoundHooks {
  readonly checkpoint: Checkpoint;
  readonly polled?: Polled | undefined;
  /** The call's `deadlineMs` stands for the default one, and so bounds only waiting. */
  readonly deadlineIsDefault?: boolean;
  /** Whose stored job it is, so that two owners' rounds never share a result. */
  readonly owner?: string | undefined;
  /** These stand in for the client's. The headers go over the call's own; if they throw, the round ends unsent. */
  readonly headers?: ClientOptions["headers"];
  /** `headers` only passes on what the client's own gives. */
  readonly headersAreClients?: boolean;
  readonly refresh?: ClientOptions["refresh"];
  /**
   * Awaited before each request leaves, after its headers have come. `false`, or a throw, holds the request back and
   * ends the round. So does an abort or the deadline meanwhile, which leaves no doubt.
   */
  gate?(request: "send" | "lookup", snapshot: Snapshot): Promise<boolean>;
  /** The round has begun to wait, for `restMs`, which may be `Infinity`. */
  onRest?(snapshot: Snapshot, restMs: number): void;
  /** Called before the round's promise resolves. */
  onEnd?(checkpoint: Checkpoint): void;
}

/** A call that has been checked as `send` would check it, and not started. */
export interface Preview {
  readonly call: CallArguments;
  readonly plan: PlanPreview;
  /** The stored fingerprint of this request with this body. */
  fingerprint(body: Uint8Array | undefined): string;
  /** What the client remembers of direct calls for the same action. `owner` is what the client's own `owner` gave. */
  recall(body: Uint8Array | undefined, owner: string | undefined): Recollection;
}

export interface ClientLink {
  /** The constructor's options, with those of `client.with` over them. */
  readonly options: ClientOptions;
  preview(input: Input, init: ResilientInit): Preview;
  runRound(input: Input, init: ResilientInit, hooks: RoundHooks): Promise<Outcome>;
  /** A round's verdict is not the job's, so the queue speaks for it in `client.job()`. */
  show(status: Status): void;
  /** Tells the client's observers what one of the app's functions threw. */
  blame(jobId: string, callback: CallbackName): Blame | undefined;
}

/** Registered, so that the ESM and CommonJS copies of the package understand each other's clients. */
export const CLIENT_LINK: unique symbol = Symbol.for("resilient-fetch.link");

export function linkOf(client: unknown, what: string): ClientLink {
  const link = (client as { [CLIENT_LINK]?: ClientLink } | undefined)?.[CLIENT_LINK];
  if (!link) throw callerMistake(`${what} must be a ResilientFetch`);
  return link;
}
