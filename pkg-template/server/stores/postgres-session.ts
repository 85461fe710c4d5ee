// One connection of a `pg` Pool, while the ledger has it.

import { strictly } from "./postgres-sql.js";

/** The parts of `pg` in use, so that the package needs neither it nor its types. */
export interface PgPool<Client = PgClient> {
  readonly options: { readonly max?: number | undefined };
  readonly totalCount: number;
  connect(): Promise<Client>;
  // A type is inferred from the last overload, so this one has to be here too.
  connect(callback: never): void;
  on(event: "error", listener: () => void): unknown;
}

export interface PgClient {
  query(text: string, values?: unknown[]): Promise<unknown>;
  release(destroy?: boolean): void;
  on(event: "error", listener: (error: unknown) => void): unknown;
  off(event: "error", listener: (error: unknown) => void): unknown;
}

export interface PgResult {
  readonly rowCount: number;
  readonly rows: Record<string, unknown>[];
}

const UNDEFINED_TABLE = "42P01";
/** Someone else made it first: a duplicate table, type, or row of a catalog. */
const ALREADY_MADE: unknown[] = ["42P07", "42710", "23505"];

const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

export class Session<Client extends PgClient = PgClient> {
  readonly client: Client;
  onLost: ((error: unknown) => void) | undefined;
  readonly #deadAfterMs: number;
  #isReleased = false;
  /** Without a listener, a connection that drops would end the process. */
  readonly #listener = (error: unknown): void => this.onLost?.(error);

  constructor(client: Client, deadAfterMs: number) {
    this.client = client;
    this.#deadAfterMs = deadAfterMs;
    client.on("error", this.#listener);
  }

  /** Of several statements, it gives the last one's result. */
  async query(text: string, values?: unknown[]): Promise<PgResult> {
    if (this.#isReleased) throw new Error("resilient-fetch: the connection to PostgreSQL was closed");
    const timer = setTimeout(() => this.release("broken"), this.#deadAfterMs);
    try {
      return [await this.client.query(text, values)].flat().at(-1) as PgResult;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Runs `work` on the tables of `schema`, and gives the connection back. */
  async use<Result>(schema: string, work: () => Promise<Result>): Promise<Result> {
    try {
      const result = await this.withTables(schema, work);
      this.release("sound");
      return result;
    } finally {
      this.release("broken");
    }
  }

  /** Runs `work` again if it finds no table, after making them. So no set-up is remembered, or repeated in vain. */
  async withTables<Result>(schema: string, work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      if (codeOf(error) !== UNDEFINED_TABLE) throw error;
    }
    await this.query("ROLLBACK");
    await this.query(strictly(schema)).catch((error: unknown) => {
      if (!ALREADY_MADE.includes(codeOf(error))) throw error;
    });
    return work();
  }

  /** A connection that may be in a transaction, or may owe an answer, is broken: nobody else must get it. */
  release(state: "sound" | "broken"): void {
    if (this.#isReleased) return;
    this.#isReleased = true;
    this.client.release(state === "broken");
    if (state === "sound") this.client.off("error", this.#listener);
  }
}
