import type { Call } from "./driver/call.js";
import { ERROR_EVENT, ResilientFetchError } from "./outcome.js";
import type { EventStream, Outcome, ServerSentEvent } from "./types/status.js";

type Result = IteratorResult<ServerSentEvent, undefined>;

/** The iterator is written out because an async generator costs several promises for each event. */
export function eventStream(call: Call): EventStream {
  const caller = call.reports;
  const delivered = new Promise<unknown>((resolve) => (caller.onDelivered = resolve));
  const outcome = new Promise<Outcome>((resolve) => (caller.onDone = () => resolve(caller.outcome())));
  let batch: readonly ServerSentEvent[] = [];
  let index = 0;
  let finished = false;
  let refilling: Promise<void> | undefined;

  async function refill(): Promise<void> {
    try {
      await delivered;
      if (!caller.events) throw caller.mistake ?? caller.failure();
      const chunk = await caller.events.read();
      [batch, index] = [chunk?.events ?? [], 0];
      finished ||= !chunk;
    } catch (error) {
      batch = [];
      if (finished) return;
      finished = true;
      if (error instanceof ResilientFetchError) Reflect.defineProperty(error, ERROR_EVENT, { value: call.errorData });
      throw error;
    } finally {
      refilling = undefined;
    }
  }

  function next(): Promise<Result> {
    if (finished) return Promise.resolve({ done: true, value: undefined });
    if (index < batch.length && !caller.events!.isStopped)
      return Promise.resolve({ done: false, value: batch[index++]! });
    return (refilling ??= refill()).then(next);
  }

  async function leave(): Promise<Result> {
    finished = true;
    call.leave();
    await outcome;
    return { done: true, value: undefined };
  }

  return { outcome, [Symbol.asyncIterator]: () => ({ next, return: leave }) };
}
