/** Gives a function that has `work` run soon in the present async context, whoever calls it. Calls in a row run it once. */
export function inThisContext(work: () => void): () => void {
  let ring: () => void;
  // A promise's reaction runs in the context that added it, on every runtime that has contexts.
  const arm = (): void => void new Promise<void>((resolve) => (ring = resolve)).then(() => (arm(), work()));
  arm();
  return () => ring();
}
