// Carries out src/policy/server/resumable/visit.rs.

import type { Answer, StreamRequest, EventId, StreamVisit, VisitMove } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import { sleep } from "../waiting.js";
import type { Source } from "./body.js";
import type { StreamLink } from "./link.js";
import { stopIfLocal } from "./local-runs.js";
import { Machine } from "./machine.js";

export type Arrival =
  | { readonly kind: "produce" }
  | { readonly kind: "open"; readonly answer: Answer }
  | { readonly kind: "answer"; readonly answer: Answer; readonly stored?: Bytes | undefined };

export class Visit implements Source {
  isCut = false;
  readonly #link: StreamLink;
  readonly #machine: Machine<StreamVisit>;
  #restMs = 0;
  #isOver = false;

  private constructor(link: StreamLink, machine: Machine<StreamVisit>) {
    this.#link = link;
    this.#machine = machine;
  }

  static arriving(link: StreamLink, request: StreamRequest): Visit {
    const { settings, pace, run } = link;
    return new Visit(
      link,
      new Machine((policy) => new policy.StreamVisit(settings, pace, request, run, performance.now())),
    );
  }

  static following(link: StreamLink, last: EventId): Visit {
    const { settings, pace } = link;
    return new Visit(
      link,
      new Machine((policy) => policy.StreamVisit.following(settings, pace, last, performance.now())),
    );
  }

  /** Asks until there is a head to send, or a handler to run. */
  async arrive(caller: AbortSignal | undefined): Promise<Arrival> {
    for (;;) {
      const { move, stored } = await this.#ask();
      if (move.kind === "produce") this.leave();
      if (move.kind === "produce" || move.kind === "open") return move;
      if (move.kind === "continue" && !caller?.aborted) {
        await sleep(move.ms);
        continue;
      }
      const withdrawal = this.#machine.use((visit) => visit.withdrawal());
      this.leave();
      if (withdrawal) void this.#link.askAfterwards(withdrawal);
      const answer = move.kind === "answer" ? move.answer : decide((policy) => policy.answerNotBegun());
      return { kind: "answer", answer, stored };
    }
  }

  async next(): Promise<Bytes | undefined> {
    while (!this.#isOver) {
      if (this.#restMs > 0) await sleep(this.#restMs);
      if (this.#isOver) break;
      const { move } = await this.#ask();
      this.isCut = move.kind === "cut";
      if (move.kind === "continue") this.#restMs = move.ms;
      else this.leave();
      if ("bytes" in move && move.bytes.length > 0) return move.bytes;
    }
    return undefined;
  }

  leave(): void {
    this.#isOver = true;
    this.#machine.free();
  }

  async #ask(): Promise<{ move: VisitMove; stored: Bytes }> {
    const entry = await this.#link.ask(this.#machine.use((visit) => visit.order()));
    const stored = entry?.stored ?? new Uint8Array();
    if (this.#isOver) return { move: { kind: "close", bytes: new Uint8Array() }, stored };
    if (entry && stopIfLocal(entry.view)) this.#machine.use((visit) => visit.noteStopped());
    return { move: this.#machine.use((visit) => visit.hear(entry?.view, stored, performance.now())), stored };
  }
}
