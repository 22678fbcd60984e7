export const STYLE = `
:root { color-scheme: light dark; --page: #fff; --text: #1c2128; --faint: #59636e; --line: #d8dee4; --panel: #f4f6f8;
  --good: #16753a; --bad: #c2242e; --warn: #8f6100; --accent: #0b62c9; }
@media (prefers-color-scheme: dark) { :root { --page: #11151b; --text: #e4eaf0; --faint: #9aa5b1; --line: #333b45;
  --panel: #1b212a; --good: #52c878; --bad: #ff7b76; --warn: #e0b341; --accent: #66adff; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 64rem; padding: 1.5rem 1rem 4rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: clamp(1.8rem, 7vw, 2.8rem); line-height: 1.15; }
h1.good { color: var(--good); } h1.bad { color: var(--bad); }
h2 { margin: 2.5rem 0 .5rem; padding-bottom: .25rem; border-bottom: 1px solid var(--line); font-size: 1.25rem; }
h3 { margin: 1.25rem 0 .4rem; font-size: .95rem; }
p { margin: .4rem 0; }
.project, figcaption, .axis, .strip > span, th { color: var(--faint); font-size: .85rem; }
nav { display: flex; flex-wrap: wrap; gap: .25rem 1rem; margin-top: 1rem; }
a { color: var(--accent); }
pre { margin: .5rem 0; padding: .6rem; overflow-x: auto; background: var(--page); font-size: .8rem; }
.diagnostic { margin: .75rem 0; padding: .6rem .9rem; border-left: 4px solid var(--tone); background: var(--panel); }
.diagnostic h3 { margin: 0; color: var(--tone); }
.error { --tone: var(--bad); } .warning { --tone: var(--warn); } .note { --tone: var(--accent); }
.table header { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline; justify-content: space-between; }
input, .more { padding: .3rem .6rem; border: 1px solid var(--line); border-radius: 6px; background: var(--panel); color: inherit; font: inherit; }
.more { margin-top: .5rem; cursor: pointer; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .88rem; }
th, td { padding: .3rem .6rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
td { min-width: 5.5rem; white-space: pre-line; }
td:first-child { min-width: 10rem; }
th { overflow-wrap: normal; cursor: pointer; }
th button { padding: 0; border: 0; background: none; color: inherit; font: inherit; font-weight: 600; cursor: inherit; }
th[aria-sort=ascending]::after { content: " ▲"; } th[aria-sort=descending]::after { content: " ▼"; }
th.number, th.number button { text-align: right; }
td[data-value] { min-width: 0; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
td[style] { background: linear-gradient(to left, color-mix(in srgb, var(--accent) 22%, transparent) var(--bar), transparent var(--bar))
  content-box; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem 2rem; align-items: start; }
.plot { margin: 0; padding-right: 1.5rem; --label: 5rem; }
.plot.recipes { --label: 45%; }
.plot.places { --label: 12rem; } .plot.places b { background: var(--dot); }
.plot.recipes .strip > div, .plot.places .strip > div { height: 1.5rem; }
.strip { display: flex; align-items: center; --dot: var(--accent); }
.strip.baseline { --dot: var(--faint); }
.strip.won { --dot: var(--good); } .strip.won > span { color: var(--good); font-weight: 600; }
.strip > span { flex: 0 0 var(--label); }
.strip > div { position: relative; flex: 1; height: 2.25rem; margin-top: 2px; background: var(--panel); }
.strip.ratio > div { height: calc(4.5rem + 2px); }
.strip i, .strip b, .strip u, .axis span { position: absolute; }
.strip i { width: 7px; height: 7px; margin: -3.5px; border-radius: 50%; background: var(--dot); opacity: .75; }
.strip b { top: 0; bottom: 0; min-width: 2px; background: color-mix(in srgb, var(--accent) 25%, transparent); }
.strip u { top: 0; bottom: 0; border-left: 1px dashed var(--text); }
.axis { position: relative; height: 1.5rem; margin-left: var(--label); font-size: .75rem; }
.axis span { transform: translateX(-50%); white-space: nowrap; }
`;
