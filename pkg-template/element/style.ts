const RULES = [
  ":host { display: block }",
  ":host([hidden]), [hidden] { display: none !important }",
  `[part~=box] {
    --accent: var(--resilient-pending, #3b82f6);
    display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: .5em 1em;
    padding: .75em 1em; border-radius: var(--resilient-radius, .5em); border-inline-start: .25em solid var(--accent);
    background: color-mix(in srgb, var(--accent) 12%, transparent);
    font-variant-numeric: tabular-nums; overflow-wrap: anywhere;
  }`,
  "[part~=succeeded] { --accent: var(--resilient-succeeded, #16a34a) }",
  "[part~=failed] { --accent: var(--resilient-failed, #ef4444) }",
  "[part~=unknown] { --accent: var(--resilient-unknown, #d97706) }",
  "[part~=cancelled] { --accent: var(--resilient-cancelled, #6b7280) }",
  `button {
    min-height: 2.5em; padding: 0 1em; border: 1px solid; border-radius: inherit;
    font: inherit; color: inherit; background: none; cursor: pointer;
  }`,
  "button[aria-disabled=true] { opacity: .6; cursor: not-allowed }",
  "progress { flex-basis: 100%; accent-color: var(--accent) }",
  `[role=status] {
    position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); white-space: nowrap;
    user-select: none;
  }`,
];

/** A constructed sheet, since a strict `style-src` blocks a `<style>`. */
export function createSheet(): CSSStyleSheet {
  const sheet = new CSSStyleSheet();
  for (const [index, rule] of RULES.entries()) sheet.insertRule(rule, index);
  return sheet;
}
