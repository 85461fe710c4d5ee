import { useMemo, useRef, useState } from "react";
import type { ResilientFetch } from "../index.js";
import type { Outcome, Status } from "../types/status.js";

/** The client reports a call's statuses here. Passing `onStatus` would replace the app's own. */
export const TAP: unique symbol = Symbol.for("resilient-fetch.tap");

export interface Progress {
  /** How the latest call stands. */
  readonly status: Status | undefined;
  /** The latest call's result, once it has ended. */
  readonly outcome: Outcome | undefined;
  /** Whether the latest call is under way. */
  readonly isPending: boolean;
}

/** The three functions keep their identity for as long as the client does. */
export interface Sender extends Progress, Pick<ResilientFetch, "send" | "check"> {
  /** Stops showing the latest call. The job goes on. */
  readonly reset: () => void;
}

const IDLE: Progress = { status: undefined, outcome: undefined, isPending: false };

/** `client.send` and `client.check`, with the latest call's status as state. Unmounting never aborts a write. */
export function useSend(client: Pick<ResilientFetch, "send" | "check">): Sender {
  const [progress, setProgress] = useState(IDLE);
  const latest = useRef(0);

  const actions = useMemo((): Omit<Sender, keyof Progress> => {
    async function follow(start: (tap: object) => Promise<Outcome>): Promise<Outcome> {
      const call = ++latest.current;
      const show = (changes: Partial<Progress>): void => {
        if (call === latest.current) setProgress({ ...IDLE, ...changes });
      };
      let outcome: Outcome | undefined;
      show({ isPending: true });
      try {
        return (outcome = await start({ [TAP]: (status: Status) => outcome ?? show({ status, isPending: true }) }));
      } finally {
        show({ status: outcome, outcome });
      }
    }
    return {
      send: (input, init) =>
        follow((tap) =>
          // A Request has no fields of its own to spread.
          init && "clone" in init
            ? client.send(new Request(input, init), tap)
            : client.send(input, { ...init, ...tap }),
        ),
      check: (jobId, init) => follow((tap) => client.check(jobId, { ...init, ...tap })),
      reset() {
        latest.current++;
        setProgress(IDLE);
      },
    };
  }, [client]);

  return { ...progress, ...actions };
}
