import OpenAI from "openai";

/** @type {import("./index.mjs").MakeClient} */
export default ({ fetch, deadlineMs = 20_000, retryWrites }) => {
  const baseURL = "http://127.0.0.1";
  const client = new OpenAI({
    fetch,
    baseURL,
    apiKey: "none",
    timeout: deadlineMs,
    maxRetries: 3,
    dangerouslyAllowBrowser: true,
  });
  return (url, init) =>
    init?.method === "POST" ? client.post(url, { body: {}, maxRetries: retryWrites ? 3 : 0 }) : client.get(url);
};
