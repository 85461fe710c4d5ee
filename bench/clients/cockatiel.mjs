import { ExponentialBackoff, handleWhen, retry, timeout, TimeoutStrategy, wrap } from "cockatiel";

/** @type {import("./index.mjs").MakeClient} */
export default ({ fetch = globalThis.fetch, deadlineMs = 20_000, retryWrites }) => {
  const limit = timeout(deadlineMs, TimeoutStrategy.Aggressive);
  const passing = handleWhen(({ status = 500 }) => status >= 500 || status === 429);
  const retrying = wrap(limit, retry(passing, { maxAttempts: 3, backoff: new ExponentialBackoff() }));
  return (url, init) =>
    (init?.method === "POST" && !retryWrites ? limit : retrying).execute(async ({ signal }) => {
      const response = await fetch(url, { ...init, signal });
      const text = await response.text();
      if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), { status: response.status });
      return text;
    });
};
