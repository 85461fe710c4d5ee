import type { CallbackName } from "../types/events.js";

/** These handle credentials, so their errors may quote one. A throw from them shows in the job's status. */
export const SECRETIVE: readonly CallbackName[] = ["headers", "owner", "refresh", "rewrite", "lookup", "fleet"];

/** Hears what one of the caller's functions threw. */
export type Blame = (error: unknown) => void;

export function ignore(): void {}

/** Calls a caller's function. Neither a throw nor a rejection may change a job. */
export function notify<Argument>(
  callback: ((argument: Argument) => unknown) | undefined,
  argument: Argument,
  blame: Blame = ignore,
): unknown {
  try {
    const result = callback?.(argument);
    (result as PromiseLike<unknown> | undefined)?.then?.(undefined, blame);
    return result;
  } catch (error) {
    return blame(error);
  }
}

/** What `work` gives, or `undefined` if it throws. */
export async function attempt<Result>(
  work: () => Result | PromiseLike<Result>,
  blame: Blame = ignore,
): Promise<Result | undefined> {
  try {
    return await work();
  } catch (error) {
    blame(error);
    return undefined;
  }
}

/** As `work`, for a function whose failure the policy must hear of too. */
export async function blamed<Result>(work: () => Result | PromiseLike<Result>, blame: Blame = ignore): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    blame(error);
    throw error;
  }
}

/** For a promise that is given to Rust. If that turn breaks down, nothing will ever await it. */
export function handled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(ignore);
  return promise;
}
