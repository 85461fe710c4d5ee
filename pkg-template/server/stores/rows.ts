// What the stores share: asking the policy about a row, and knowing when to sweep.

import type { JobFacts, Order, Row } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import { type Entry, idOf, type OpenKey, type StoredRow } from "../store.js";

/** What a store saw of a key. */
export interface Sighting {
  readonly stored: StoredRow | undefined;
  /** By the store's clock. */
  readonly now: number;
  /** Whether another run's transaction had the key, just before the row was read. */
  readonly isLocked: boolean;
}

export type Write = { readonly kind: "none" } | { readonly kind: "delete" } | { kind: "put"; row: StoredRow };

/** The row less what only the store looks at, since each field costs a call across the boundary. */
export function forPolicy({ job: _job, content: _content, body: _body, ...row }: StoredRow): Row {
  return row;
}

export function judge({ stored, now, isLocked }: Sighting, order: Order, body?: Bytes): { entry: Entry; write: Write } {
  const { job: facts, content: given, ...asked } = order as Order & { job?: JobFacts };
  const { receipt, change } = decide((policy) =>
    policy[isLocked ? "stepWhileLocked" : "ledgerStep"](
      stored && forPolicy(stored),
      given ? { ...asked, content: {} } : asked,
      now,
    ),
  );
  const isOpen = "row" in change && change.row.started_at !== undefined;
  const job = !isOpen ? null : facts ? JSON.stringify(facts) : (stored?.job ?? null);
  if (change.kind === "replace") {
    const content = given ? JSON.stringify(given) : null;
    return { entry: receipt, write: { kind: "put", row: { ...change.row, job, content, body: body ?? null } } };
  }
  const content: unknown = stored?.content ? JSON.parse(stored.content) : undefined;
  const entry = { ...receipt, content, body: stored?.body ?? undefined };
  if (change.kind !== "update") return { entry, write: change };
  return { entry, write: { kind: "put", row: { ...change.row, job, content: stored!.content, body: stored!.body } } };
}

/** For a store that keeps all books together: blanks the keys of other scopes. Only a key's hash tells its scope. */
export async function inScope(keys: OpenKey[], scope: string | undefined): Promise<OpenKey[]> {
  if (scope === undefined) return keys;
  async function screen(open: OpenKey): Promise<OpenKey> {
    const key = (JSON.parse(open.stored?.job ?? "{}") as Partial<JobFacts>).jobId ?? "";
    const ids = await Promise.all([idOf({ book: ["scope", scope!], key }), idOf({ book: ["once", scope!], key })]);
    return ids.includes(open.id) ? open : { ...open, stored: undefined };
  }
  return Promise.all(keys.map(screen));
}

/** Deletes expired rows beside claims, so that there is no job to schedule. */
export class Sweeper {
  readonly #batch: () => number;
  #dueAt = -Infinity;

  constructor(batch: () => number = () => decide((policy) => policy.sweepBatch())) {
    this.#batch = batch;
  }

  /** `sweep` deletes at most `batch` rows, and says how many. */
  async runIfDue(
    sweep: (batch: number) => number | Promise<number>,
    onError: (error: unknown) => unknown,
  ): Promise<void> {
    if (performance.now() < this.#dueAt) return;
    this.#dueAt = Infinity;
    let deleted = 0;
    try {
      deleted = await sweep(this.#batch());
    } catch (error) {
      onError(error);
    }
    this.#dueAt = performance.now() + decide((policy) => policy.restAfterSweep(deleted, this.#batch()));
  }
}
