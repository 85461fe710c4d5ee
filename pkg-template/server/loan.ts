// A handler can outlive its transaction. What it wrote then would commit alone, or in someone else's transaction.

import { callerMistake } from "../core/mistake.js";
import { handled } from "../driver/callbacks.js";

/** The time for which a handler may use a connection. */
export class Loan {
  /** Rejects if the loan ends before its handler does. */
  readonly broken: Promise<never>;
  readonly #silenceMs: number;
  #reject!: (error: unknown) => void;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #statementsRunning = 0;
  #isOver = false;

  constructor(silenceMs: number) {
    this.broken = handled(new Promise((_, reject) => (this.#reject = reject)));
    this.#silenceMs = silenceMs;
    this.#listen();
  }

  /** Runs a statement for the handler, or throws if it comes too late. */
  use<Result>(statement: () => Result): Result {
    if (this.#isOver) throw callerMistake("tx was used after its transaction had ended");
    const finish = (): void => (this.#statementsRunning--, this.#listen());
    let result: Result | undefined;
    this.#statementsRunning++;
    clearTimeout(this.#timer);
    try {
      return (result = statement());
    } finally {
      const pending = result as Partial<Promise<unknown>> | undefined;
      if (typeof pending?.then === "function") pending.then(finish, finish);
      else finish();
    }
  }

  /** The handler has shown some other sign of life. */
  renew(): void {
    clearTimeout(this.#timer);
    this.#listen();
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  end(): void {
    this.#isOver = true;
    clearTimeout(this.#timer);
  }

  break(error: unknown): void {
    this.end();
    this.#reject(error);
  }

  #listen(): void {
    if (this.#isOver || this.#statementsRunning > 0) return;
    const complaint = `resilient-fetch: a transaction ran no statement and sent nothing for ${this.#silenceMs} ms (leaseMs)`;
    this.#timer = setTimeout(() => this.break(new Error(complaint)), this.#silenceMs);
  }
}

/** `target`, with each call of a method passed through `around`. */
export function intercept<Target extends object>(
  target: Target,
  around: (name: string | symbol, call: () => unknown, args: readonly unknown[]) => unknown,
): Target {
  return new Proxy(target, {
    get(_, name) {
      // Native objects accept only themselves as `this`.
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== "function" || name === "constructor") return member;
      return (...args: unknown[]) => around(name, () => Reflect.apply(member, target, args), args);
    },
    set: (_, name, value) => Reflect.set(target, name, value),
  });
}
