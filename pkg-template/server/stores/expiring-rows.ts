/** Each claim adds one row at most, so looking at a few keeps up with them. */
const ROWS_CHECKED_BY_A_CLAIM = 8;

export class ExpiringRows<Row extends { readonly expires_at: number }> extends Map<string, Row> {
  #cursor = this.entries();

  sweep(now: number): void {
    for (let checked = 0; checked < ROWS_CHECKED_BY_A_CLAIM; checked++) {
      const next = this.#cursor.next().value;
      if (!next) return void (this.#cursor = this.entries());
      if (next[1].expires_at <= now) this.delete(next[0]);
    }
  }
}
