import ky from "ky";

/** @type {import("./index.mjs").MakeClient} */
export default ({ fetch, deadlineMs = 20_000, retryWrites }) => {
  const retry = { limit: 3, jitter: true, ...(retryWrites && { methods: ["get", "post"] }) };
  const client = ky.create({ ...(fetch && { fetch }), retry, timeout: deadlineMs, totalTimeout: deadlineMs });
  return (url, init) => client(url, init).text();
};
