/** An answer in the Worker's own name, as src/policy/edge/problem.rs worded it. */
export interface Problem {
  readonly status: number;
  readonly title: string;
  readonly detail: string;
  readonly headers: Record<string, string>;
}

export function problemResponse({ status, title, detail, headers }: Problem): Response {
  return new Response(JSON.stringify({ title, status, detail }), { status, headers });
}
