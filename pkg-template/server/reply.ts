// Reads a handler's response, for the ledger to judge and keep.

import type { Guard, HandlerResponse } from "../generated/edge.js";
import { type Bytes, parseJson } from "./bytes.js";
import { decide } from "./core.js";
import type { Reply } from "./exchange.js";
import type { IdempotentOptions } from "./options.js";
import { kindOf } from "./refusal.js";

export interface ReadReply {
  readonly response: HandlerResponse;
  readonly body: Bytes | undefined;
  readonly json: unknown;
  /** The handler is still making the body, and may yet throw. */
  readonly isUnfinished: boolean;
}

/** A copy of the response, to be stored. It throws if the body breaks, unless `mayLose` says yes to that error. */
export async function readReply(reply: Reply, mayLose?: (error: unknown) => boolean): Promise<ReadReply> {
  const head = { status: reply.status, headers: { ...reply.headers } };
  const reading = decide((policy) => policy.readingOf(head));
  const lose = (error: unknown): "lost" | Promise<never> => (mayLose?.(error) ? "lost" : Promise.reject(error));
  const copy = reading ? await reply.read(reading.maxBytes).catch(lose) : "unfinished";
  const body = typeof copy === "string" ? undefined : copy;
  const coding = head.headers["content-encoding"];
  if (coding && !(body && decide((policy) => policy.isCoded(coding, body.subarray(0, 1024), reply.fetchedBy)))) {
    delete head.headers["content-encoding"];
  }
  const json = body && reading?.asJson ? parseJson(body) : undefined;
  return { response: { ...head, bodyLost: !body }, body, json, isUnfinished: copy === "unfinished" };
}

/** Throws what the handler threw, unless the app's answer to that may go to the caller. */
export async function checkThrow(
  { thrown }: Reply,
  { response, json }: ReadReply,
  options: Pick<IdempotentOptions, "isRefusal" | "onError">,
  guard: Guard,
): Promise<void> {
  if (!thrown) return;
  const kind = await kindOf(thrown.error, options);
  if (!decide((policy) => policy.allowsAnswer(kind, response, json, guard))) throw thrown.error;
}
