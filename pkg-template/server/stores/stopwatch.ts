/** Gives the time since this call, by a clock that nobody can set. */
export function stopwatch(): () => number {
  // On Workers the clock reads 0 outside a request, so there it starts when it is first read.
  let startedAt = Date.now() > 0 ? performance.now() : undefined;
  return () => performance.now() - (startedAt ??= performance.now());
}
