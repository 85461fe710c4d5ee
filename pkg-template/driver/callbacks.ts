export function ignore(): void {}

/** Calls a caller's function. Neither a throw nor a rejection may change a job. */
export function notify<Argument>(callback: ((argument: Argument) => unknown) | undefined, argument: Argument): unknown {
  try {
    const result = callback?.(argument);
    (result as PromiseLike<unknown> | undefined)?.then?.(undefined, ignore);
    return result;
  } catch {
    return undefined;
  }
}

/** What `work` gives, or `undefined` if it throws. */
export async function attempt<Result>(work: () => Result | PromiseLike<Result>): Promise<Result | undefined> {
  try {
    return await work();
  } catch {
    return undefined;
  }
}

/** For a promise that is given to Rust. If that turn breaks down, nothing will ever await it. */
export function handled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(ignore);
  return promise;
}
