import assert from "node:assert/strict";

/** Compares only the fields that `expected` names. */
export function assertHas(actual, expected, message) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual?.[key]])), expected, message);
}

/** What `promise` rejects with. */
export const rejection = (promise) =>
  promise.then(
    () => assert.fail("expected a rejection"),
    (error) => error,
  );

/** Waits, for at most ten seconds, until `condition` holds. */
export async function until(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 2000, `never held: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}

/** Fails, where `promise` would leave the test hanging. */
export function settles(promise, ms = 10_000) {
  const { promise: late, reject } = Promise.withResolvers();
  const timer = setTimeout(reject, ms, new Error(`did not settle in ${ms} ms`));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

export function assertOneOf(actual, allowed) {
  assert.ok(allowed.includes(actual), `${actual} is not ${allowed.join(" or ")}`);
}
