// The rules of docs/protocol.md, and what was seen of each.

const [NO_LOOKUP, NO_FENCE] = ["needs --lookup", "needs --lookup, and a server that offers the fence"];

/** Each has whether it is required, and why it may go untested. */
const RULES = {
  replay: [true, "no write succeeded"],
  concurrent: [true, "its answers do not show how often the handler ran; put an id in them, or mark replays"],
  conflict: [true, "no write succeeded"],
  refusal: [true, "needs --refused-body and --lookup"],
  doubt: [true, "needs --failing-body"],
  release: [false, "needs --refused-body"],
  "missing-key": [false, "no write succeeded"],
  "replay-mark": [false, "no write succeeded"],
  "retry-after": [false, "no copy came while the handler ran"],
  "lookup-applied": [true, NO_LOOKUP],
  "lookup-absent": [true, NO_LOOKUP],
  "lookup-running": [true, "needs --lookup, and a handler that is still running when a copy comes"],
  "lookup-doubt": [true, "needs --lookup and --failing-body"],
  "lookup-no-store": [false, NO_LOOKUP],
  "lookup-fingerprint": [false, NO_LOOKUP],
  "fence-token": [true, NO_FENCE],
  "fence-refusal": [true, NO_FENCE],
  "fence-resend": [true, NO_FENCE],
  "fence-applied": [true, NO_FENCE],
  "fence-plain": [true, NO_FENCE],
  "fence-kept": [true, "needs the fence, and --refused-body"],
  "fence-memory": [true, NO_FENCE],
  "fence-notice": [false, NO_FENCE],
} as const;

export type Rule = keyof typeof RULES;

export interface Finding {
  readonly rule: Rule;
  readonly required: boolean;
  readonly result: "passed" | "failed" | "untested";
  readonly saw: string;
}

export interface Summary {
  readonly passed: boolean;
  /** Why the check ended early. */
  readonly error?: string | undefined;
  readonly rules: readonly Finding[];
}

export class Report {
  readonly #findings = new Map<Rule, Pick<Finding, "result" | "saw">>();

  /** A rule may be judged many times, and its first failure stands. */
  judge(rule: Rule, holds: boolean, saw: string): void {
    if (this.#findings.get(rule)?.result !== "failed")
      this.#findings.set(rule, { result: holds ? "passed" : "failed", saw });
  }

  skip(rule: Rule, why: string): void {
    if (!this.#findings.has(rule)) this.#findings.set(rule, { result: "untested", saw: why });
  }

  summary(error: string | undefined): Summary {
    const rules = Object.entries(RULES).map(([name, [required, why]]): Finding => {
      const untested = { result: "untested", saw: error ? "the check ended early" : why } as const;
      return { rule: name as Rule, required, ...(this.#findings.get(name as Rule) ?? untested) };
    });
    return { passed: !error && !rules.some(isBreach), error, rules };
  }
}

const isBreach = ({ required, result }: Finding): boolean => required && result === "failed";

export function asText({ passed, error, rules }: Summary): string {
  const wordFor = (finding: Finding): string =>
    isBreach(finding) ? "FAIL" : { passed: "ok", failed: "missing", untested: "untested" }[finding.result];
  const lines = rules
    .filter(({ result }) => !error || result !== "untested")
    .map((it) => `${wordFor(it).padEnd(9)}${it.rule.padEnd(20)}${it.required ? "required" : "optional"}  ${it.saw}`);
  const count = (result: Finding["result"]): number => rules.filter((it) => it.required && it.result === result).length;
  const tally = `Required rules: ${count("passed")} held, ${count("failed")} failed, ${count("untested")} untested.`;
  return [...lines, "", error ? `Could not test: ${error}.` : `${passed ? "Passed" : "Failed"}. ${tally}`].join("\n");
}
