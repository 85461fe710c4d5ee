// The jobs of one ledger that are not settled: listing them, and giving orders about one.

import { callerMistake } from "../../core/mistake.js";
import type { Command, JobFacts, OpenState } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import type { Access, Ledger, OpenKey, Position } from "../store.js";
import { forPolicy } from "../stores/rows.js";

/** A key that version 0.1 stored has only `id` and `state`. */
export interface AdminJob {
  /** Names it to `settle`. */
  id: string;
  /** The request's `Idempotency-Key`, or the `key` that `once` gave its work. */
  jobId: string | undefined;
  state: "unknown" | "pending";
  method: string | undefined;
  /** Without the query. */
  path: string | undefined;
  label: unknown;
  /** Epoch milliseconds. */
  startedAt: number | undefined;
}

export interface ListOptions {
  /** Default `"unknown"`. */
  state?: "unknown" | "pending" | undefined;
  /** The most jobs on a page. Default 100, and never more than 1000. */
  limit?: number | undefined;
  /** From the page before. */
  cursor?: string | undefined;
  /** Only this scope's jobs. On Durable Objects it is the only way to see `pending` ones, and those of version 0.1. */
  scope?: string | undefined;
}

export interface JobPage {
  jobs: AdminJob[];
  /** The last page has none. */
  cursor?: string;
}

const START: Position = { startedAt: 0, id: "" };
/** However small the page, a store is asked for this many, since some of them may be in another state. */
const FEWEST_ASKED = 25;

export class OpenJobs {
  readonly #ledger: Ledger;
  readonly #access: Access;

  constructor(ledger: Ledger, access: Access) {
    this.#ledger = ledger;
    this.#access = access;
  }

  async list(options: ListOptions): Promise<JobPage> {
    const { state, limit } = decide((policy) => policy.readListing(options));
    const query = { state, scope: options.scope, limit: Math.max(limit + 1, FEWEST_ASKED) };
    const jobs: AdminJob[] = [];
    let [after, last] = [positionOf(options.cursor), START];
    for (let keys; (keys = await this.#ledger.listOpen({ ...query, after }, this.#access)).length > 0;) {
      for (const key of keys.filter((open) => stateOf(open) === state)) {
        if (jobs.length === limit) return { jobs, cursor: `${last.startedAt}.${last.id}` };
        jobs.push(jobOf(key, state));
        last = key;
      }
      const { startedAt, id } = keys.at(-1)!;
      if (startedAt < after.startedAt || (startedAt === after.startedAt && id <= after.id)) {
        throw new Error("resilient-fetch: the ledger's store does not list in order");
      }
      after = { startedAt, id };
    }
    return { jobs };
  }

  /** Says whether the order was carried out. */
  async order(id: string, command: Command, content?: object, body?: Bytes): Promise<boolean> {
    const slot = this.#ledger.openListed(id, this.#access);
    return (await slot?.carryOut({ ...command, content, token: crypto.randomUUID() }, body))?.finding === "granted";
  }
}

function positionOf(cursor: string | undefined): Position {
  if (cursor === undefined || cursor === null) return START;
  const [, startedAt, id] = /^(\d{1,15})\.([ -~]{1,400})$/.exec(cursor) ?? [];
  if (!id) throw callerMistake('option "cursor" must be one that list gave');
  return { startedAt: Number(startedAt), id };
}

function stateOf({ stored, now }: OpenKey): OpenState | undefined {
  return stored && decide((policy) => policy.openState(forPolicy(stored), now));
}

function jobOf({ id, stored }: OpenKey, state: OpenState): AdminJob {
  const { jobId, method, path, label } = JSON.parse(stored!.job ?? "{}") as Partial<JobFacts>;
  return { id, jobId, state, method, path, label: label && JSON.parse(label), startedAt: stored!.started_at };
}
