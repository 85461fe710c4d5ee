import { ResilientFetch } from "resilient-fetch";

/** @type {import("./index.mjs").MakeClient} */
export default ({ fetch, deadlineMs = 20_000 }) => {
  const client = new ResilientFetch({ fetch, deadlineMs });
  return async (url, init) => {
    const response = await client.fetch(url, init);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return response.text();
  };
};
