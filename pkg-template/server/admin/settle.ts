import { callerMistake } from "../../core/mistake.js";
import { parseJson } from "../bytes.js";
import { decide } from "../core.js";
import { readReply } from "../reply.js";
import { replyOf } from "../web.js";
import type { OpenJobs } from "./jobs.js";

export type Verdict =
  | {
      state: "succeeded";
      /** What repeats and look-ups then get. For `once`, its JSON is the value. */
      response?: Response | undefined;
    }
  | { state: "failed" };

export async function settle(jobs: OpenJobs, id: string, verdict: Verdict): Promise<boolean> {
  if (typeof id !== "string") throw callerMistake("the id must be that of a listed job");
  if (verdict?.state === "failed") return jobs.order(id, { command: "settle", applied: false });
  if (verdict?.state !== "succeeded") throw callerMistake('a verdict must have the state "succeeded" or "failed"');
  const given = verdict.response;
  if (given !== undefined && typeof given?.clone !== "function") {
    throw callerMistake("a verdict's response must be a Response");
  }
  // A copy, so that one response can settle many jobs.
  const { response, body } = given ? await readReply(replyOf(given.clone())) : {};
  const answer = decide((policy) => policy.settledAnswer(response, !!body && parseJson(body) !== undefined));
  return jobs.order(id, { command: "settle", applied: true }, answer, body);
}
