import { createFetch } from "ofetch";

/** @type {import("./index.mjs").MakeClient} */
export default ({ fetch = (...request) => globalThis.fetch(...request), deadlineMs = 20_000, retryWrites }) => {
  const retryDelay = (/** @type {{ options: { retry: number } }} */ { options }) =>
    Math.random() * 1000 * 2 ** (3 - options.retry);
  const client = createFetch({ fetch, defaults: { timeout: deadlineMs, retryDelay, responseType: "text" } });
  return (url, init) => client(url, { ...init, retry: init?.method === "POST" && !retryWrites ? 0 : 3 });
};
