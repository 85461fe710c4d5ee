import fetchRetry from "fetch-retry";

/** @type {import("./index.mjs").MakeClient} */
export default ({ fetch = globalThis.fetch, deadlineMs = 20_000, retryWrites }) => {
  const retryDelay = (/** @type {number} */ attempt) => Math.random() * 1000 * 2 ** attempt;
  const client = fetchRetry(fetch, { retryOn: [429, 500, 502, 503, 504], retryDelay });
  return async (url, init) => {
    const retries = init?.method === "POST" && !retryWrites ? 0 : 3;
    const response = await client(url, { ...init, retries, signal: AbortSignal.timeout(deadlineMs) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return response.text();
  };
};
