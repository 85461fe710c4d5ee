// The queue holds each prompt and its answer in one SQLite file, so a run that is killed goes on from there.

import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RecoveryQueue, sqliteStore } from "resilient-fetch/queue";
import { showProgress } from "./progress.mjs";

/** @typedef {import("./prompts.mjs").Prompt} Prompt */
/** @typedef {import("resilient-fetch/queue").QueuedStatus} Status */

/**
 * Resolves once each prompt has an answer or has failed, or with why it `stopped` short of that.
 * @type {(prompts: Prompt[], settings: { client: import("resilient-fetch").ResilientFetch, folder: string, concurrency: number,
 *   retriesFailed: boolean, signal: AbortSignal }) => Promise<{ answered: number, failed: number, stopped?: string }>}
 */
export async function runBatch(prompts, { client, folder, concurrency, retriesFailed, signal }) {
  mkdirSync(folder, { recursive: true });
  const forEver = { maxAgeMs: Infinity, keepMs: Infinity, keepFailedMs: Infinity, maxJobs: 1e9 };
  const store = sqliteStore(join(folder, "queue.db"));
  const queue = new RecoveryQueue({ client, store, owner: null, concurrency, keepResponses: true, ...forEver });

  /** @type {Map<string, Status>} */
  const statuses = new Map((await queue.list()).map((status) => [status.jobId, status]));
  const wanted = new Set(prompts.map(({ jobId }) => jobId));
  for (const { jobId, state } of statuses.values()) {
    if (!wanted.has(jobId) && state === "pending") await queue.cancel(jobId);
  }
  for (const { jobId, line, body } of prompts) {
    const { state = "cancelled", reason } = statuses.get(jobId) ?? {};
    const isOwed = state === "cancelled" || (state === "failed" && (retriesFailed || reason === "quota_exhausted"));
    if (!isOwed || signal.aborted) continue;
    // A kill counts as an attempt that may have been billed, and must not use a prompt's chances up.
    const init = { method: "POST", headers: { "content-type": "application/json" }, body, maxRegenerations: 5 };
    statuses.set(jobId, await queue.add("chat/completions", { ...init, effect: "generate", jobId, label: { line } }));
  }

  const stopped = await work(queue, statuses, wanted, signal);
  return { ...(await writeResults(queue, prompts, folder)), stopped };
}

/** @type {(queue: RecoveryQueue, statuses: Map<string, Status>, wanted: Set<string>, signal: AbortSignal) => Promise<string | undefined>} */
async function work(queue, statuses, wanted, signal) {
  const left = new Set([...wanted].filter((jobId) => (statuses.get(jobId)?.state ?? "pending") === "pending"));
  const failed = new Set([...wanted].filter((jobId) => !left.has(jobId) && statuses.get(jobId).state !== "succeeded"));
  const { promise: ending, resolve: end } = Promise.withResolvers();
  const began = Date.now();
  const unsubscribe = queue.subscribe(({ jobId, state, reason, next, history }) => {
    if (state !== "pending" && left.delete(jobId) && state !== "succeeded") failed.add(jobId);
    const tries = history.filter(({ startedAt }) => startedAt >= began);
    // These would meet every other prompt too.
    if (next === "sign_in") end("The provider refused the key. Check OPENAI_API_KEY.");
    else if (reason === "quota_exhausted" && tries.length > 0) end("The account is out of credit or quota.");
    else if (left.size === 0) end(undefined);
    else if (tries.length >= 4 && tries.every(({ result }) => result === "unsent")) {
      end("The provider cannot be reached. Check OPENAI_BASE_URL.");
    }
  });
  signal.addEventListener("abort", () => end("It was interrupted."));
  if (signal.aborted) end("It was interrupted.");
  else if (left.size === 0) end(undefined);
  else queue.start();
  const hide = showProgress(() => ({
    answered: wanted.size - left.size - failed.size,
    failed: failed.size,
    left: left.size,
  }));
  const why = await ending;
  await queue.stop();
  unsubscribe();
  hide();
  return why;
}

/** @type {(queue: RecoveryQueue, prompts: Prompt[], folder: string) => Promise<{ answered: number, failed: number }>} */
async function writeResults(queue, prompts, folder) {
  const [answers, failures] = [[], []];
  for (const { jobId, id, line } of prompts) {
    const { state = "pending", reason, httpStatus, providerCode, requestId, message } = (await queue.get(jobId)) ?? {};
    if (state === "pending") continue;
    const { choices, usage } = (await (await queue.response(jobId))?.json().catch(() => undefined)) ?? {};
    const [{ message: said, finish_reason: finishReason } = {}] = Array.isArray(choices) ? choices : [];
    const why = state === "succeeded" ? "The answer is not a chat completion." : message;
    if (said) answers.push({ id, line, answer: said.content, finishReason, usage });
    else failures.push({ id, line, reason, httpStatus, providerCode, requestId, message: why });
  }
  for (const [name, rows] of Object.entries({ answers, failures })) {
    // A kill must not leave half a file.
    const path = join(folder, `${name}.jsonl`);
    writeFileSync(`${path}.part`, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
    renameSync(`${path}.part`, path);
  }
  return { answered: answers.length, failed: failures.length };
}
