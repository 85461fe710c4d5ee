// The rules of "Look-ups" in docs/protocol.md.

import { ledgerFingerprint } from "../driver/digest.js";
import type { Report } from "./report.js";
import { type Applied, describe, type Seen, type Server } from "./server.js";

export const offersFence = ({ status, remembersMs }: Seen): boolean => status === 404 && remembersMs !== undefined;

/** Whether a client would take it for applied, or for still running. */
export function isFound({ status, isPage, headers }: Seen): boolean {
  const state = headers.get("x-job-state") ?? "succeeded";
  return (status === 200 || status === 202) && !isPage && (state === "succeeded" || state === "pending");
}

/** Gives the answer for a key that was never sent. */
export async function checkLookups(server: Server, { key, answer }: Applied, report: Report): Promise<Seen> {
  const found = await server.lookUp(key);
  const isApplied = isFound(found) && (found.status === 200 || answer.status === 202);
  report.judge("lookup-applied", isApplied, `a look-up of an applied key got ${describe(found)}`);
  const absent = await server.lookUp(server.newKey());
  const isAbsent = absent.status === 404 && !absent.isPage && !absent.headers.has("x-job-state");
  report.judge("lookup-absent", isAbsent, `a look-up of a key that was never sent got ${describe(absent)}`);

  const isFresh = [found, absent].every(({ headers }) => /no-store/i.test(headers.get("cache-control") ?? ""));
  report.judge("lookup-no-store", isFresh, `${isFresh ? "both" : "not both"} had Cache-Control: no-store`);
  const { url, body } = server.target;
  const own = await ledgerFingerprint({ method: "POST", url, contentType: "", body: new TextEncoder().encode(body) });
  const told = found.headers.get("x-job-fingerprint");
  const saw =
    told === null ? "missing" : told === own ? "the request's" : "another, which costs a client one more send";
  report.judge("lookup-fingerprint", told !== null, `X-Job-Fingerprint was ${saw}`);
  return absent;
}

/** For a key of which a copy has just got 409. What it gives judges the answers, once that key is known to have run. */
export async function checkRunning(server: Server, key: string): Promise<(report: Report) => void> {
  const [running, absent] = await Promise.all([server.lookUp(key), server.lookUp(server.newKey())]);
  const marked = offersFence(absent) ? await server.fence(key) : undefined;
  return (report) => {
    // A 200 shows nothing, as the handler may have ended.
    if (running.status !== 200) {
      report.judge("lookup-running", isFound(running), `a look-up of a running key got ${describe(running)}`);
    }
    if (marked)
      report.judge("fence-applied", isFound(marked), `a marked look-up of a running key got ${describe(marked)}`);
  };
}
