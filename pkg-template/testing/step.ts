/** What answers one request. A function may give another step, or throw as `fetch` would. */
export type Step = Response | ((request: Request) => Step | PromiseLike<Step>);

/** A `Response` can be read once, and a step may serve many requests. */
export async function play(step: Step, request: Request): Promise<Response> {
  if (typeof step !== "function") return step.clone();
  const result = await step(request);
  if (typeof result === "function") return play(result, request);
  if (!isStep(result)) throw new TypeError("resilient-fetch: a step's function must give a Response or another step");
  return result;
}

export function isStep(step: unknown): step is Step {
  return typeof step === "function" || typeof (step as Response | undefined)?.clone === "function";
}
