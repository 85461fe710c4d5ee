// Each client is set up as its own docs advise: 4 attempts, backoff with jitter, and 20 s for the job where it has such
// a limit. A call resolves with the body's text, and rejects if the client gives up.

/** @typedef {{ fetch?: typeof fetch, deadlineMs?: number, retryWrites?: boolean }} Settings */
/** @typedef {(settings: Settings) => (url: string, init?: RequestInit) => Promise<string>} MakeClient */

export const NAMES = ["resilient-fetch", "ky", "cockatiel", "ofetch", "fetch-retry", "openai"];

/** @type {(name: string) => Promise<MakeClient>} */
export const load = async (name) => (await import(`./${name}.mjs`)).default;

/**
 * Measures one client after another.
 * @template Result
 * @param {(name: string) => Promise<Result>} measure
 * @returns {Promise<Result[]>}
 */
export async function forEachClient(measure) {
  const results = [];
  for (const name of NAMES) results.push(await measure(name));
  return results;
}
