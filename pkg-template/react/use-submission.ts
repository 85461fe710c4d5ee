import { useEffect, useInsertionEffect, useMemo, useSyncExternalStore } from "react";
import type { ResilientFetch } from "../index.js";
import { Form, IDLE, type Progress } from "../submission/form.js";
import type { Submission, SubmissionOptions } from "../submission/types.js";

/** The three functions keep their identity for as long as the client and `name` do. */
export interface Submitter extends Progress, Pick<Submission, "submit" | "recover" | "reset"> {}

/** Forms with a call under way, by name, for a component that is mounted again meanwhile. */
const busy = /* @__PURE__ */ new WeakMap<ResilientFetch, Map<string, Form>>();

function formFor(client: ResilientFetch, options: SubmissionOptions): Form {
  const forms = busy.get(client) ?? new Map<string, Form>();
  busy.set(client, forms);
  const running = forms.get(options.name);
  if (running) return running;
  const form = new Form(client, options);
  form.watch(() => (form.getProgress().isPending ? forms.set(options.name, form) : forms.delete(options.name)));
  return form;
}

/** `submission`, with its status as state. Unmounting never aborts a write. */
export function useSubmission(client: ResilientFetch, options: SubmissionOptions): Submitter {
  const form = useMemo(() => formFor(client, options), [client, options.name]);
  useInsertionEffect(() => void (form.options = options));
  useEffect(() => form.restore(), [form]);
  const progress = useSyncExternalStore(form.watch, form.getProgress, () => IDLE);
  return { ...progress, submit: form.submit, recover: form.recover, reset: form.reset };
}
