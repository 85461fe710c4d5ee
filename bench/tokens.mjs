// Batches against limits that are counted in tokens, on a virtual clock. It throws if this client misses a required figure.

import assert from "node:assert/strict";
import { ResilientFetch } from "resilient-fetch";
import { seeded } from "../js-tests/support/random.mjs";
import { BATCHES, usualPrompt } from "./batches.mjs";
import { load } from "./clients/index.mjs";
import { Allowance, geminiRefusal } from "./providers.mjs";
import { table } from "./report.mjs";
import { onVirtualClock, sleep } from "./virtual-clock.mjs";

/** @typedef {import("./batches.mjs").Batch} Batch */
/** @typedef {import("./batches.mjs").Prompt} Prompt */
/** @typedef {(url: string, init: RequestInit & { body: string }, prompt: Prompt) => Promise<unknown>} Send */
/** @typedef {(fetch: typeof globalThis.fetch, batch: Batch) => Send} MakeSend A job that is lost rejects. */
/**
 * @typedef {{ prompt: Prompt, startedAt: number, sentAt: number[], allowedAt: number, wasEarly: boolean, took: number,
 *   error?: Error }} Job
 */

const [SEEDS, DEADLINE_MS] = [[1, 2, 3, 4, 5], 300_000];
const seconds = () => performance.now() / 1000;

/** @type {MakeSend} */
function ours(fetch, { rateLimit }) {
  const client = new ResilientFetch({ fetch, effect: "generate", rateLimit });
  return async (url, init, { cost }) => {
    const { state, reason } = await client.send(url, { ...init, cost });
    if (state !== "succeeded") throw new Error(reason);
  };
}

/** @type {(name: string) => Promise<MakeSend>} */
async function peer(name) {
  const makeClient = await load(name);
  return (fetch) => makeClient({ fetch, deadlineMs: DEADLINE_MS, retryWrites: true });
}

/** @type {(makeSend: MakeSend) => MakeSend} Jobs wait in order, with no deadline, for their `cost` or else for bytes / 4 and `max_tokens`. */
const behindBucket = (makeSend) => (fetch, batch) => {
  const { tokens = 1e12, requests = 1e12, gap = 0 } = batch.told;
  const [send, buckets] = [makeSend(fetch, batch), [new Allowance(tokens), new Allowance(requests)]];
  let line = Promise.resolve();
  return async (url, init, prompt) => {
    const amounts = [Math.min(tokens, prompt.cost ?? Buffer.byteLength(init.body) / 4 + prompt.maxTokens), 1];
    const longestWait = () => Math.max(...buckets.map((bucket, index) => bucket.waitFor(seconds(), amounts[index])));
    const turn = line.then(async () => {
      while (longestWait() > 0) await sleep(Math.ceil(1000 * longestWait()));
      buckets.forEach((bucket, index) => bucket.take(amounts[index]));
    });
    line = gap ? turn.then(() => sleep(1000 * gap)) : turn;
    return turn.then(() => send(url, init, prompt));
  };
};

/** @type {(makeSend: MakeSend, batch: Batch, seed: number) => Promise<{ jobs: Job[], share: number }>} */
async function trial(makeSend, batch, seed) {
  const [random, provider] = [seeded(seed), batch.provider(seed)];
  /** @type {import("./batches.mjs").Between} */
  const between = (low, high) => low + (high - low) * random();
  /** @type {Job[]} */
  const jobs = Array.from({ length: batch.jobs }, (_, index) => {
    const usual = usualPrompt(between);
    const prompt = { ...usual, ...batch.change?.(usual, between, index) };
    return { prompt, startedAt: 0, sentAt: [], allowedAt: 0, wasEarly: false, took: 0 };
  });

  const send = makeSend(async (input) => {
    const [job, now] = [jobs[Number((input instanceof Request ? input.url : `${input}`).split("=")[1])], seconds()];
    job.sentAt.push(now);
    job.wasEarly ||= now < job.allowedAt - 1e-6;
    const reply = job.prompt.kind === "no quota" ? geminiRefusal(now) : provider.serve(now, job.prompt);
    await sleep(Math.round(between(30, 50) + (reply.status === 200 ? 1000 * job.prompt.takes : 0)));
    job.allowedAt = seconds() + (reply.wait ?? 0);
    return Response.json(reply.body ?? {}, reply);
  }, batch);

  const next = jobs.entries();
  async function work() {
    for (const [index, job] of next) {
      const { kind, content, maxTokens, startsAt } = job.prompt;
      if (startsAt) await sleep(Math.round(1000 * startsAt));
      const model = kind === "no quota" ? "pro" : "flash";
      const body = JSON.stringify({ model, max_tokens: maxTokens, messages: [{ role: "user", content }] });
      const init = { method: "POST", headers: { "content-type": "application/json" }, body };
      job.startedAt = seconds();
      await send(`http://127.0.0.1/v1/chat?job=${index}`, init, job.prompt).catch((error) => (job.error = error));
      job.took = seconds() - job.startedAt;
    }
  }
  await onVirtualClock(() => Promise.all(Array.from({ length: batch.workers ?? batch.jobs }, work)));
  return { jobs, share: provider.shareUsed() };
}

const isPossible = (/** @type {Job} */ { prompt }) => prompt.kind === "short" || prompt.kind === "long";
const isLong = (/** @type {Job} */ { prompt }) => prompt.kind === "long";
const callsAJob = (/** @type {Job[]} */ jobs) => jobs.reduce((sum, job) => sum + job.sentAt.length, 0) / jobs.length;
const addedMs = (/** @type {Job[]} */ jobs) => 1000 * Math.max(...jobs.map((job) => job.sentAt[0] - job.startedAt));

/** @type {(batch: Batch, result: { jobs: Job[], share: number }) => void} */
function checkRequired({ title, required }, { jobs, share }) {
  for (const job of jobs) {
    const { prompt, error, sentAt, took, wasEarly } = job;
    assert.ok(!wasEarly && 1000 * took <= DEADLINE_MS && sentAt.length <= 4, `${title}: a job broke a promise`);
    assert.equal(!error, isPossible(job), `${title}: a ${prompt.kind} job ended with ${error}`);
    if (isLong(job)) assert.ok(took <= (required.longSeconds ?? Infinity), `${title}: a long job took ${took} s`);
    if (prompt.kind === "too large") assert.deepEqual([error?.message, sentAt, took], ["too_large", [], 0]);
  }
  assert.ok(callsAJob(jobs) <= required.calls, `${title}: ${callsAJob(jobs)} calls a job`);
  assert.ok(share >= (required.share ?? 0), `${title}: ${share} of the allowance was used`);
  if (required.addedMs) assert.ok(addedMs(jobs) <= required.addedMs, `${title}: ${addedMs(jobs)} ms were added`);
}

/** Rounded down, so that 100% is all. */
const percent = (/** @type {number} */ share) => `${Math.floor(share * 1000 + 1e-6) / 10}%`;
const doneOf = (/** @type {Job[]} */ jobs) => percent(jobs.filter((job) => !job.error).length / jobs.length);

export default async function tokenLimits() {
  const [ky, rows] = [await peer("ky"), []];
  const clients = [ours, ky, await peer("openai"), behindBucket(ky)];
  const slowestRow = ["The first row's slowest long job that was done, over the seeds", ""];
  for (const batch of BATCHES) {
    const row = [batch.title, batch.jobs.toLocaleString("en")];
    for (const makeSend of clients) {
      const results = [];
      for (const seed of SEEDS) results.push(await trial(makeSend, batch, seed));
      if (makeSend === ours) results.forEach((result) => checkRequired(batch, result));
      const jobs = results.flatMap((result) => result.jobs);
      const share = results.reduce((sum, result) => sum + result.share, 0) / results.length;
      const last = batch.required.addedMs ? `${addedMs(jobs).toFixed(0)} ms added` : percent(share);
      row.push(
        [doneOf(jobs.filter(isPossible)), doneOf(jobs.filter(isLong)), callsAJob(jobs).toFixed(2), last].join(", "),
      );
      if (batch !== BATCHES[0]) continue;
      const slowest = results.map((it) =>
        Math.max(...it.jobs.map((job) => (isLong(job) && !job.error ? job.took : 0))),
      );
      slowestRow.push(`${Math.min(...slowest).toFixed(1)}–${Math.max(...slowest).toFixed(1)} s`);
    }
    rows.push(row);
  }
  const header = ["Limit, a minute", "Jobs", "resilient-fetch", "ky", "openai", "A bucket that is told the limit"];
  return table(header, [...rows, slowestRow]);
}
