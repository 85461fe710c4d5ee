export const STYLE: string = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b1f24; --soft: #57606a; --line: #d0d7de; --accent: #0a58ca; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1216; --card: #181d23; --text: #e6edf3; --soft: #9da7b1; --line: #39424c; --accent: #7db4ff; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { max-width: 46rem; margin: auto; padding: 1.5rem 1rem 3rem; }
h1 { margin: 0 0 .25rem; font-size: 1.5rem; }
h2 { margin: 0; font: 600 1rem/1.5 ui-monospace, monospace; }
p { margin: .5rem 0; }
a, summary { color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
nav { display: flex; gap: 1.5rem; margin: .75rem 0; }
nav a { padding: .5rem 0; text-decoration: none; }
nav [aria-current] { border-bottom: 2px solid; color: var(--text); font-weight: 600; }
ol { margin: 1rem 0; padding: 0; list-style: none; }
li, .box { margin: .75rem 0; padding: 1rem; border: 1px solid var(--line); border-radius: .5rem; background: var(--card); }
[role=status] { border-left: 4px solid var(--accent); }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .25rem 1rem; margin: .5rem 0 0; }
dt, small, .soft { color: var(--soft); }
dd { margin: 0; }
small { display: block; font-size: .875rem; }
code, textarea { font: .875rem/1.7 ui-monospace, monospace; unicode-bidi: isolate; }
details { margin-top: .75rem; border-top: 1px solid var(--line); }
summary { padding-top: .75rem; font-weight: 600; cursor: pointer; }
form { display: grid; gap: 1rem; margin-top: .75rem; }
fieldset { display: grid; gap: .5rem; min-width: 0; margin: 0; padding: 0; border: 0; }
legend { margin-bottom: .5rem; padding: 0; }
.choice { display: flex; gap: .625rem; }
.choice input { flex: none; width: 1.125rem; height: 1.125rem; margin: .2rem 0 0; accent-color: var(--accent); }
textarea { display: block; width: 100%; margin-top: .25rem; padding: .5rem; border: 1px solid var(--soft); border-radius: .375rem; background: var(--page); color: inherit; resize: vertical; }
form:has([value=failed]:checked) .answer { display: none; }
button { justify-self: start; padding: .625rem 1.25rem; border: 0; border-radius: .375rem; background: var(--accent); color: var(--card); font: inherit; font-weight: 600; cursor: pointer; }
`;
