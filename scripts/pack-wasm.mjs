// Packs wasm for inlining. src/web/unpack.rs reads the format and explains it; the two must predict each bit alike.

const LONGEST_RUN = 129;
const CANDIDATES = 1000;
const PASSES = 8;

/** @type {(context: number, bit: number) => number} */
function learn(context, bit) {
  const uses = context & 31;
  return context + (((32_000 - 64_000 * bit - (context >> 8)) / (uses + 1)) << 8) + (uses < 16 ? 1 : 0);
}

/** @type {(context: number, prior: number) => number} */
const blend = (context, prior) => (((context >> 8) * (context & 31) + prior * 4) / ((context & 31) + 4)) | 0;

/** @type {(number: number) => number} */
const scatter = (number) => Math.imul(number, 0x2c1b3c6d) >>> 14;

/** Each of its steps gives a cost in bits, and with `commit` is written. */
class Encoder {
  /** @type {number[]} */
  bytes = [];
  #contexts = new Int32Array(1 << 18);
  #range = 1;

  /** @type {(value: number, bits: number, kind: number, history: number, commit: boolean) => number} */
  #symbol(value, bits, kind, history, commit) {
    const rows = [kind << 8, scatter((history & 255) * 8 + kind + 4), scatter(history * 8 + kind + 8)];
    let likelihood = 1;
    for (let node = 1, left = bits - 1; left >= 0; left--) {
      const bit = (value >> left) & 1;
      const before = rows.map((row) => this.#contexts[row ^ node]);
      const lean = blend(before[2], blend(before[1], before[0] >> 8));
      likelihood *= Math.abs(bit - 0.5 - lean / 65_536);
      if (commit) {
        this.#write(bit, lean);
        rows.forEach((row, order) => (this.#contexts[row ^ node] = learn(before[order], bit)));
      }
      node = node * 2 + bit;
    }
    return -Math.log2(likelihood);
  }

  /** @type {(bit: number, lean: number) => void} */
  #write(bit, lean) {
    for (; this.#range < 1 << 22; this.#range <<= 8) this.bytes.push(0);
    const bound = (this.#range >> 12) * ((lean >> 4) + 2048);
    this.#range = bit ? this.#range - bound : bound;
    for (let carry = bit * bound, index = this.bytes.length - 1; carry > 0; index--, carry >>= 8) {
      carry += this.bytes[index];
      this.bytes[index] = carry & 255;
    }
  }

  /** @type {(history: number, byte: number, commit: boolean) => number} */
  literal(history, byte, commit) {
    return this.#symbol(0, 1, 0, history, commit) + this.#symbol(byte, 8, 1, history, commit);
  }

  /** @type {(history: number, run: number, distance: number, commit: boolean) => number} */
  match(history, run, distance, commit) {
    const bits = 31 - Math.clz32(distance);
    const cost =
      this.#symbol(1, 1, 0, history, commit) +
      this.#symbol(run - 2, 7, 2, 0, commit) +
      this.#symbol(bits, 5, 3, Math.min(run, 8), commit);
    if (commit) for (let left = bits - 1; left >= 0; left--) this.#write((distance >> left) & 1, 0);
    return cost + bits;
  }
}

/**
 * For each position, the nearest distance at which a run of each length can be copied.
 * @type {(bytes: Uint8Array) => number[][]}
 */
function findMatches(bytes) {
  /** @type {Map<number, number[]>} */
  const positionsOfPair = new Map();
  return Array.from(bytes, (byte, at) => {
    const pair = (byte << 8) | bytes[at + 1];
    const earlier = positionsOfPair.get(pair) ?? [];
    const distances = [];
    for (const from of earlier.slice(-CANDIDATES).toReversed()) {
      for (let run = 1; run <= LONGEST_RUN && bytes[from + run - 1] === bytes[at + run - 1]; run++)
        distances[run] ??= at - from;
    }
    positionsOfPair.set(pair, earlier);
    earlier.push(at);
    return distances;
  });
}

/**
 * Each pass writes the cheapest series of steps that the last pass found, and prices every other step on its way.
 * @param {Uint8Array} bytes
 * @returns {string} Base64, which gzip undoes almost exactly when the bytes are already dense.
 */
export function pack(bytes) {
  const matches = findMatches(bytes);
  let runs = Array.from(matches, (distances) => (distances.length > 5 ? distances.length - 1 : 1));
  for (let pass = 0; ; pass++) {
    const encoder = new Encoder();
    const cheapest = new Float64Array(bytes.length + 1).fill(Infinity, 1);
    const arrivedBy = new Uint8Array(bytes.length + 1);
    for (let at = 0, next = 0; at < bytes.length; at++) {
      const history = (bytes[at - 2] << 8) | bytes[at - 1];
      /** @type {(run: number, commit: boolean) => number} */
      const step = (run, commit) =>
        run === 1 ? encoder.literal(history, bytes[at], commit) : encoder.match(history, run, matches[at][run], commit);
      for (let run = 1; run < Math.max(matches[at].length, 2); run++) {
        const cost = cheapest[at] + step(run, false);
        if (cost < cheapest[at + run]) [cheapest[at + run], arrivedBy[at + run]] = [cost, run];
      }
      if (at === next) {
        step(runs[at], true);
        next += runs[at];
      }
    }
    if (pass === PASSES) return Buffer.from(encoder.bytes).toString("base64");
    runs = [];
    for (let at = bytes.length; at > 0; at -= arrivedBy[at]) runs[at - arrivedBy[at]] = arrivedBy[at];
  }
}
