import { clientCore } from "../core/client-core.js";
import type { ResilientInit } from "../types/options.js";
import { type Call, describe, type Input, readCall } from "./call.js";
import { Caller } from "./caller.js";
import type { Context } from "./context.js";
import { lookupUrl } from "./outgoing.js";
import type { Mode, RoundHooks } from "./protocol.js";
import type { QueueLink, Terms } from "./queue-link.js";
import { Run } from "./run.js";

function checkedCall(context: Context, mode: Mode, input: Input, init: ResilientInit | undefined): Call {
  const call = readCall(mode, input, init, context.options, context.places);
  const { lookup } = call.options;
  if (typeof lookup === "string") {
    const id = `${call.options.jobId ?? "id"}`;
    for (const place of call.relative === undefined ? [undefined] : context.places) lookupUrl(call, lookup, place, id);
  }
  return call;
}

export function queueLink(context: Context): QueueLink {
  return {
    options: context.options,
    preview(input, init) {
      const call = checkedCall(context, "send", input, init);
      return { call, terms: clientCore().call<[Terms]>("job_preview", [describe(call, undefined)], context.handle)[0] };
    },
    carryOf: (jobId) => context.board.carryOf(jobId),
    show: (status) => context.board.post(status),
  };
}

/** Starts a job, once `attach` has set its caller's callbacks. A caller's mistake throws, with nothing sent. */
export function open(
  context: Context,
  mode: Mode,
  input: Input,
  init: ResilientInit | undefined,
  attach: (caller: Caller) => void,
  hooks?: RoundHooks,
): void {
  const call = checkedCall(context, mode, input, init);
  const described = describe(call, hooks?.carry);
  const [key, jobId] = clientCore().call<[number, string]>(
    "job_open",
    [described],
    context.handle,
    performance.now(),
    Date.now(),
  );
  const caller = new Caller(key, jobId, call);
  attach(caller);
  new Run(context, caller, jobId, hooks).start();
}
