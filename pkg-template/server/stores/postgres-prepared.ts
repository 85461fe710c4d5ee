// Planning the ledger's statements takes PostgreSQL longer than running them, so a session keeps those of each write.

import { codeOf, type Session } from "./postgres-session.js";

/** The session has no statement of that name, or has one already. */
const MISMATCHES: unknown[] = ["26000", "42P05"];

export class PreparedStatements {
  readonly #names = new Map<string, string>();
  /** The name of each `PREPARE` that a connection has had, by its text. The driver keeps track of the others. */
  readonly #declared = new WeakMap<object, Map<string, string>>();
  #declarations = 0;

  /** Behind a pooler there must be no `texts`, since each transaction may get another session. */
  constructor(texts: readonly string[]) {
    // No name can stand for another process's statement, even behind a pooler that went unnoticed.
    const prefix = `resilient_fetch_${crypto.randomUUID().slice(-12)}`;
    for (const text of texts) this.#names.set(text, `${prefix}_${this.#names.size}`);
  }

  nameOf(text: string): string | undefined {
    return this.#names.get(text);
  }

  /** SQL that runs a statement among others in one round trip, if it is one to prepare. */
  execution({ client }: Session, text: string, literals: readonly string[]): string | undefined {
    if (!this.#names.has(text)) return undefined;
    const declared = this.#declared.get(client) ?? new Map<string, string>();
    // A new name each time, since the session may still have one that was forgotten.
    const name = declared.get(text) ?? `${this.nameOf(text)}_${this.#declarations++}`;
    const declaration = declared.has(text) ? "" : `PREPARE ${name} AS ${text}; `;
    this.#declared.set(client, declared.set(text, name));
    return `${declaration}EXECUTE ${name}(${literals.join()})`;
  }

  /** After an error that may have come before a `PREPARE`, or from it. */
  forget({ client }: Session): void {
    this.#declared.delete(client);
  }

  /** Says whether `error` shows that sessions do not keep statements, as under `DISCARD ALL`. None is prepared from then on. */
  giveUpAfter(error: unknown): boolean {
    const isMismatch = MISMATCHES.includes(codeOf(error));
    if (isMismatch) this.#names.clear();
    return isMismatch;
  }
}
