export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Before a body is cut. Hosts and readers drop what they still hold of a stream that fails. */
export const flushed = (): Promise<void> => sleep(50);

export interface Deadline {
  readonly hasPassed: boolean;
  /** Rejects when it passes. */
  readonly passing: Promise<never>;
  restart(ms: number): void;
}

/** Gives up on `work` after `ms`, with an error that says what was `awaited`. The work itself goes on. */
export async function within<Result>(
  ms: number,
  awaited: string,
  work: (deadline: Deadline) => Promise<Result>,
): Promise<Result> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let reject: (error: Error) => void;
  const deadline = {
    hasPassed: false,
    passing: new Promise<never>((_, given) => (reject = given)),
    restart(span: number) {
      clearTimeout(timer);
      if (deadline.hasPassed) return;
      timer = setTimeout(() => {
        deadline.hasPassed = true;
        reject(Object.assign(new Error(`resilient-fetch: waited ${span} ms for ${awaited}`), { overloaded: true }));
      }, span);
    },
  };
  deadline.restart(ms);
  try {
    return await Promise.race([work(deadline), deadline.passing]);
  } finally {
    clearTimeout(timer);
  }
}

/** Wakes one waiter. */
export class Bell {
  #wake: (() => void) | undefined;

  /** Until it rings, or for `ms`. */
  wait(ms?: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = ms === undefined ? undefined : setTimeout(resolve, Math.ceil(ms));
      this.#wake = () => (clearTimeout(timer), resolve());
    });
  }

  ring(): void {
    this.#wake?.();
    this.#wake = undefined;
  }
}
