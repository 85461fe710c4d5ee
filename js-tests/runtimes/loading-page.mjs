// The page's side of loading.test.mjs. Each scenario has a frame of its own, in a folder whose core the server treats badly.

import { outcomeOf, ResilientFetch, ResilientFetchError } from "resilient-fetch";

const bare = fetch;
/** From here on, the server gives the core. */
const mend = () => bare("mend");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const post = (body, more) => ({ method: "POST", body, ...more });
const brief = ({ state, reason, attempts }) => `${state} ${reason} ${attempts}`;
const thrown = (promise) => promise.then(String, (error) => error);

async function dataOf(stream) {
  const seen = [];
  for await (const { data } of stream) seen.push(data);
  return seen;
}

async function failsThenWorks() {
  const client = new ResilientFetch();
  const lost = await client.send("echo", post("lost", { deadlineMs: 1000 }));
  await mend();
  return [brief(lost), /couldn't load/.test(lost.message), brief(await client.send("echo", post("next")))];
}

const scenarios = {
  async everyMethod() {
    const client = new ResilientFetch({ lookup: "echo?ref={jobId}" });
    const [states, { calls }] = [[], client.stats()];
    client.job("watched").subscribe(({ state }) => states.push(state));
    const text = async (response) => (await response).text();
    const results = Promise.all([
      client.send("echo", post("send", { jobId: "watched" })).then(brief),
      text(client.fetch("echo", post("fetch"))),
      text(client.sdkFetch("echo", post("sdkFetch"))),
      text(client.sdkOptions.fetch("echo", post("sdkOptions"))),
      client
        .with({ jobId: "layered" })
        .send("echo", post("with"))
        .then(({ jobId }) => jobId),
      client.check("earlier").then(({ state }) => state),
      dataOf(client.stream("events")),
    ]);
    await mend();
    return [
      calls,
      ...(await results),
      states[0],
      states.at(-1),
      client.stats().calls,
      client instanceof ResilientFetch,
    ];
  },

  async changedArguments() {
    const options = { headers: { "x-client": "kept" } };
    const client = new ResilientFetch(options);
    const [bytes, headers, form] = [
      new TextEncoder().encode("kept"),
      new Headers({ "x-call": "kept" }),
      new FormData(),
    ];
    form.set("name", "kept");
    const request = new Request("echo", post("kept"));
    const calls = [post(bytes, { headers }), post(form)].map((init) => client.fetch("echo", init));
    calls.push(client.fetch(request));
    options.headers["x-client"] = "changed";
    bytes.fill(33);
    headers.set("x-call", "changed");
    form.set("name", "changed");
    await request.text();
    await mend();
    history.replaceState(null, "", "/elsewhere/");
    const [first, second, third] = await Promise.all(calls);
    const sent = [await first.text(), (await second.formData()).get("name"), await third.text()];
    return [...sent, first.headers.get("x-seen"), outcomeOf(request).state];
  },

  async asGlobalFetch() {
    window.fetch = new ResilientFetch().fetch;
    const response = fetch("echo", post("once"));
    await mend();
    return (await response).text();
  },

  async wrongOption() {
    const client = new ResilientFetch({ deadlineMS: 5 });
    const stream = new ResilientFetch().stream("events", { maxAttempts: -1 });
    const errors = Promise.all([client.send("echo"), client.with({}).fetch("echo"), dataOf(stream)].map(thrown));
    await mend();
    const all = [...(await errors), await thrown(client.send("echo"))];
    return [...all.map((error) => `${error.name} ${/"(\w+)"/.exec(error.message)[1]}`), (await stream.outcome).state];
  },

  async waitCounts() {
    const response = new ResilientFetch().fetch("echo", post("late"));
    await pause(1000);
    await mend();
    const left = Number((await response).headers.get("x-left-ms"));
    return left > 0 && left <= 59_000;
  },

  async slow() {
    const gaveUp = [];
    const client = new ResilientFetch({ deadlineMs: 300, onGiveUp: ({ state }) => gaveUp.push(state) });
    const [sent, named, error, streamError] = await Promise.all([
      client.send("echo", post("lost", { locale: "vi" })),
      client.send("echo", post("lost", { jobId: "named" })),
      thrown(client.fetch("echo", post("lost"))),
      thrown(dataOf(client.stream("events"))),
    ]);
    const shown = client.job("named").getSnapshot().state;
    await mend();
    return [
      ...[sent, named, outcomeOf(error), streamError.outcome].map(brief),
      /tải lại trang/.test(sent.message),
      error instanceof TypeError && error instanceof ResilientFetchError,
      shown,
      gaveUp.length,
      brief(await client.send("echo", post("next", { deadlineMs: 60_000 }))),
    ];
  },

  async aborted() {
    const [client, controller] = [new ResilientFetch(), new AbortController()];
    const init = post("lost", { signal: controller.signal });
    const stream = client.stream("events");
    const calls = [
      client.send("echo", init),
      client.send("echo", { ...init, jobId: "a", resume: true }),
      stream.outcome,
    ];
    const error = thrown(client.fetch(new Request("echo", init)));
    controller.abort("enough");
    await stream[Symbol.asyncIterator]().return();
    const results = [...(await Promise.all(calls)).map(({ state }) => state), await error];
    await mend();
    await client.send("echo", post("next"));
    return results;
  },

  async flaky() {
    const outcome = new ResilientFetch().send("echo", post("once"));
    await pause(1000);
    await mend();
    return brief(await outcome);
  },

  blocked: failsThenWorks,
  gone: failsThenWorks,
  replacedByPage: failsThenWorks,

  async refused() {
    const client = new ResilientFetch({ deadlineMs: Infinity });
    await mend();
    const outcomes = [await client.send("echo", post("lost")), await client.send("echo", { jobId: "named" })];
    return outcomes.map((outcome) => `${brief(outcome)} ${outcome.message.includes("'wasm-unsafe-eval'")}`);
  },
};

const name = location.pathname.split("/")[1];
const result = await scenarios[name]().catch((error) => `threw ${error}`);
await bare(`/${name}/report`, post(JSON.stringify(result)));
parent.postMessage("done", "*");
