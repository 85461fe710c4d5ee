// Planning the ledger's statements takes PostgreSQL longer than running them, so a session keeps those of each write.

import { codeOf, type Session } from "./postgres-session.js";

/** The session has no statement of that name, or has one already. */
const MISMATCHES: unknown[] = ["26000", "42P05"];

export class PreparedStatements {
  readonly #names = new Map<string, string>();
  /** What each connection has had a `PREPARE` for. The driver keeps track of the others. */
  readonly #declared = new WeakMap<object, Set<string>>();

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
    const name = this.nameOf(text);
    if (!name) return undefined;
    const declared = this.#declared.get(client) ?? new Set<string>();
    const declaration = declared.has(name) ? "" : `PREPARE ${name} AS ${text}; `;
    this.#declared.set(client, declared.add(name));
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
