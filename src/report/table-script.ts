/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

/** Adds sorting, filtering and paging. Its source text runs in the browser, so it must not use any outer name. */
export function makeTablesLive(): void {
  for (const box of document.querySelectorAll<HTMLElement>('.table')) {
    const body = box.querySelector('tbody');
    const filter = box.querySelector('input');
    const more = box.querySelector<HTMLElement>('.more');
    if (!body || !more) continue;
    const page = Number(box.dataset.page);
    const rows = [...body.rows].map((element) => ({
      element,
      text: [...element.cells].map((cell) => cell.textContent.toLowerCase()).join(' '),
    }));
    let shown = page;

    const show = () => {
      const words = (filter?.value ?? '').toLowerCase().split(/\s+/);
      const matching = rows.filter(({ text }) => words.every((word) => text.includes(word)));
      body.replaceChildren(
        ...matching.slice(0, shown).map(({ element }) => Object.assign(element, { hidden: false })),
      );
      more.hidden = matching.length <= shown;
      more.textContent = `Show more (${matching.length - shown} left)`;
    };
    filter?.addEventListener('input', () => {
      shown = page;
      show();
    });
    more.addEventListener('click', () => {
      shown += page * 10;
      show();
    });

    const headings = [...box.querySelectorAll('th')];
    const collator = new Intl.Collator(undefined, { numeric: true });
    headings.forEach((heading, column) => {
      heading.addEventListener('click', () => {
        const isNumeric = heading.classList.contains('number');
        const isAscending = heading.ariaSort ? heading.ariaSort === 'descending' : !isNumeric;
        for (const each of headings) each.ariaSort = null;
        heading.ariaSort = isAscending ? 'ascending' : 'descending';
        const sign = isAscending ? 1 : -1;
        // Rows with no number stay last either way.
        const value = (cell?: HTMLElement) => Number(cell?.dataset.value ?? sign * Number.MAX_VALUE);
        rows.sort((a, b) => {
          const [first, second] = [a.element.cells[column], b.element.cells[column]];
          return (
            sign *
            (isNumeric
              ? value(first) - value(second)
              : collator.compare(first?.textContent ?? '', second?.textContent ?? ''))
          );
        });
        show();
      });
    });
    show();
  }
}
