import type { EventStream, ServerSentEvent } from "../types/status.js";
import { Unsent } from "./unsent.js";

type Result = IteratorResult<ServerSentEvent>;

const DONE: Result = { done: true, value: undefined };

/** Stands in for a stream that `opening` will give. `leave` ends the wait for it. */
export function laterStream(opening: Promise<EventStream | Unsent>, leave: () => void): EventStream {
  const outcome = opening.then((opened) => opened.outcome);
  let iterator: AsyncIterator<ServerSentEvent> | undefined;
  let isOver = false;

  async function first(): Promise<Result> {
    const opened = await opening;
    if (!(opened instanceof Unsent)) return (iterator ??= opened[Symbol.asyncIterator]()).next();
    if (isOver) return DONE;
    isOver = true;
    throw opened.error;
  }

  async function end(): Promise<Result> {
    isOver = true;
    leave();
    const opened = await opening;
    if (!(opened instanceof Unsent)) await opened[Symbol.asyncIterator]().return?.();
    return DONE;
  }

  return { outcome, [Symbol.asyncIterator]: () => ({ next: () => iterator?.next() ?? first(), return: end }) };
}
