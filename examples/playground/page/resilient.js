// The same two requests through the package.

import { ResilientFetch, ResilientFetchError } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { ATTEMPT_TIMEOUT_MS, DEADLINE_MS, MAX_ATTEMPTS, WAIT_MS } from "./limits.js";
import { network } from "./network.js";

/**
 * @param {import("./app.js").Run} run
 * @param {import("./panel.js").Panel} panel
 * @returns {{ job: import("resilient-fetch").JobStore, send(): Promise<unknown>, check(): Promise<unknown> }}
 */
export function prepareJob({ kind, request, signal }, panel) {
  const client = new ResilientFetch({
    deadlineMs: DEADLINE_MS,
    attemptTimeoutMs: ATTEMPT_TIMEOUT_MS,
    maxAttempts: MAX_ATTEMPTS,
    backoff: { baseMs: WAIT_MS },
    fetch: network,
    onAttempt: ({ attempt, httpStatus }) => panel.timeline.note(attempt, httpStatus),
  });
  const [url, jobId, lookup] = [`${panel.api}/${kind}`, crypto.randomUUID(), `${panel.api}/by-ref/{jobId}`];
  const job = client.job(jobId);
  job.subscribe(({ phase, attempts }) => (phase ? panel.timeline.begin(phase, attempts) : panel.timeline.end()));

  async function chat() {
    let answer = "";
    try {
      for await (const { data } of client.stream(url, { ...request, jobId, effect: "generate", signal })) {
        if (data !== "[DONE]") panel.showAnswer((answer += JSON.parse(data).choices[0].delta.content));
      }
    } catch (error) {
      // The status element already shows it.
      if (!(error instanceof ResilientFetchError) && !signal.aborted) throw error;
    }
  }

  async function book() {
    if (navigator.onLine) return client.send(url, { ...request, jobId, lookup, signal });
    // A real app would use indexedDbStore, so that the booking outlives the tab.
    const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
    queue.start();
    const ended = new Promise((resolve) => {
      job.subscribe(({ state }) => state === "pending" || resolve());
      signal.addEventListener("abort", resolve);
    });
    await queue.add(url, { ...request, jobId, lookup });
    await ended;
    return queue.stop();
  }

  return { job, send: kind === "chat" ? chat : book, check: () => client.check(jobId, { lookup, signal }) };
}
