import { useEffect, useMemo, useRef, useState } from "react";
import { ignore } from "../driver/callbacks.js";
import type { ResilientFetch } from "../index.js";
import type { ResilientInit, RunInit } from "../types/options.js";
import type { EventStream, Outcome, ServerSentEvent, Status } from "../types/status.js";
import { type Progress, TAP } from "./use-send.js";

interface StreamProgress extends Progress {
  /** The latest stream's events so far. They stay if it fails. */
  readonly events: readonly ServerSentEvent[];
}

/** The functions keep their identity for as long as the client does. */
export interface Streamer extends StreamProgress {
  /** As the client's, in place of any earlier stream. It resolves at the end, and rejects only for a caller's mistake. */
  readonly stream: (input: string | URL | Request, init?: ResilientInit) => Promise<Outcome>;
  readonly attach: (input: string | URL, init: RunInit) => Promise<Outcome>;
  /** Stops listening. A `resumable` run goes on until `client.stop`. */
  readonly abort: () => void;
  /** Stops listening, and forgets what has come. */
  readonly reset: () => void;
}

const IDLE: StreamProgress = { events: [], status: undefined, outcome: undefined, isPending: false };

/** `client.stream` and `client.attach`, with the latest stream's events and status as state. Unmounting stops listening. */
export function useStream(client: Pick<ResilientFetch, "stream" | "attach">): Streamer {
  const [progress, setProgress] = useState(IDLE);
  const latest = useRef<AsyncIterator<ServerSentEvent>>(undefined);

  const actions = useMemo((): Omit<Streamer, keyof StreamProgress> => {
    const abort = (): void => void latest.current?.return?.();

    async function follow(open: (tap: object) => EventStream): Promise<Outcome> {
      const events: ServerSentEvent[] = [];
      let shown: Progress = { ...IDLE, isPending: true };
      let timer: ReturnType<typeof setTimeout> | undefined;
      const show = (): void => {
        clearTimeout(timer);
        timer = undefined;
        if (latest.current === iterator) setProgress({ ...shown, events: [...events] });
      };
      // A replay brings thousands of events at once, and each showing copies the list.
      const showSoon = (): unknown => (timer ??= setTimeout(show));
      const onStatus = (status: Status): unknown => shown.isPending && ((shown = { ...shown, status }), showSoon());

      const stream = open({ [TAP]: onStatus });
      const iterator = stream[Symbol.asyncIterator]();
      abort();
      latest.current = iterator;
      show();
      // The outcome says what a throw would.
      const next = () => iterator.next().catch(ignore);
      for (let read = await next(); read && !read.done; read = await next()) {
        events.push(read.value);
        showSoon();
      }
      const outcome = await stream.outcome;
      shown = { status: outcome, outcome, isPending: false };
      show();
      return outcome;
    }

    return {
      stream: (input, init) => follow((tap) => client.stream(input, { ...init, ...tap })),
      attach: (input, init) => follow((tap) => client.attach(input, { ...init, ...tap })),
      abort,
      reset() {
        abort();
        latest.current = undefined;
        setProgress(IDLE);
      },
    };
  }, [client]);
  useEffect(() => actions.abort, [actions]);

  return { ...progress, ...actions };
}
