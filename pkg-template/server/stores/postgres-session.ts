// One connection of a `pg` Pool, while the ledger has it.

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

export type PgRow = Record<string, string | null>;

export interface PgResult {
  readonly rowCount: number;
  readonly rows: PgRow[];
}

/** In place of the app's type parsers. */
const AS_TEXT = { getTypeParser: () => String };

export const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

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

  /** A result for each statement. One with a `name` is prepared under it. */
  async queryAll(text: string, values?: unknown[], name?: string): Promise<PgResult[]> {
    if (this.#isReleased) throw new Error("resilient-fetch: the connection to PostgreSQL was closed");
    const timer = setTimeout(() => this.release("broken"), this.#deadAfterMs);
    try {
      const result = await this.client.query({ text, values, name, types: AS_TEXT } as never);
      return (Array.isArray(result) ? result : [result]) as PgResult[];
    } finally {
      clearTimeout(timer);
    }
  }

  /** Of several statements, it gives the last one's result. */
  async query(text: string, values?: unknown[], name?: string): Promise<PgResult> {
    return (await this.queryAll(text, values, name)).at(-1)!;
  }

  /** A connection that may be in a transaction, or may owe an answer, is broken: nobody else must get it. */
  release(state: "sound" | "broken"): void {
    if (this.#isReleased) return;
    this.#isReleased = true;
    this.client.release(state === "broken");
    if (state === "sound") this.client.off("error", this.#listener);
  }
}
