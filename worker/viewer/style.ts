export const STYLE_PATH = "/style.css";

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #14161a);
  --card: light-dark(#fff, #1d2026);
  --text: light-dark(#1b1f24, #e6e8eb);
  --muted: light-dark(#57606a, #a0a8b3);
  --line: light-dark(#d0d7de, #3a404a);
  --accent: light-dark(#0b5cad, #79b8ff);
  --danger: light-dark(#b3261e, #ff9a91);
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif; }
a { color: var(--accent); }
h1 { font-size: 1.35rem; line-height: 1.25; margin: 0 0 1rem; }
code { font: 0.92em ui-monospace, monospace; }
.card { max-width: 30rem; margin: 8vh auto; padding: 1.75rem; background: var(--card); border: 1px solid var(--line); border-radius: 0.6rem; overflow-wrap: anywhere; }
.brand, .muted, dt { color: var(--muted); }
.brand { margin: 0 0 0.5rem; font-weight: 600; }
.problem { color: var(--danger); font-weight: 600; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.5rem 1rem; }
dd { margin: 0; }
fieldset { margin: 1rem 0; padding: 0; border: 0; }
legend, label[for] { font-weight: 600; }
label { display: block; margin: 0.35rem 0; }
input[type="password"] { width: 100%; padding: 0.55rem; font: inherit; border: 1px solid var(--muted); border-radius: 0.4rem; }
button, .button { display: inline-block; padding: 0.55rem 1.1rem; font: inherit; color: var(--text); text-decoration: none; background: none; border: 1px solid var(--muted); border-radius: 0.4rem; cursor: pointer; }
.primary { color: var(--card); background: var(--accent); border-color: var(--accent); }
.actions { display: flex; gap: 0.75rem; margin: 1.25rem 0; }
`;
