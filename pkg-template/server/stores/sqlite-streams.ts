import type { StreamOrder } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { Place, StreamEntry, StreamSlot } from "../store.js";
import type { Deadline } from "../waiting.js";
import type { Line } from "./line.js";
import { Sweeper } from "./rows.js";
import { isBusy, type SqliteConnection } from "./sqlite-connection.js";
import { SqlStreams, streamLimits } from "./stream-rows.js";

/** The streams on one connection. Their writes take turns with handlers' transactions, in `line`. */
export function sqliteStreams(sql: SqliteConnection, line: Line): (id: string, place: Place) => StreamSlot {
  const streams = new SqlStreams((text, ...values) => sql.all(text, ...values));
  const sweeper = new Sweeper(() => streamLimits().sweepBatch);

  return (id, { onError }) => ({
    async carryOut(order: StreamOrder, batch: Bytes | undefined, deadline: Deadline): Promise<StreamEntry> {
      const read = await sql.patiently(deadline, () => {
        const step = streams.judge(id, order, sql.now());
        return step.write ? undefined : streams.carryOut(id, step, order);
      });
      if (read) return read;
      const leave = await line.enter("", deadline);
      try {
        if (order.command.kind !== "append") {
          const sweep = (most: number): number =>
            sql.atOnce(() => sql.committing(() => streams.sweep(sql.now(), most)));
          void sweeper.runIfDue(sweep, (error) => isBusy(error) || onError(error));
        }
        const write = (): StreamEntry => streams.carryOut(id, streams.judge(id, order, sql.now()), order, batch);
        return await sql.patiently(deadline, () => sql.committing(write));
      } finally {
        leave();
      }
    },
  });
}
