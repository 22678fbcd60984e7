/** Numbers by pass, and then by name. */
export type PassTotals = Record<string, Record<string, number>>;

/** Has no prototype, so that any name can be a key. */
const emptyRecord = <T>(): Record<string, T> => Object.create(null) as Record<string, T>;

export function addTo(record: Record<string, number>, name: string, amount: number): void {
  record[name] = (record[name] ?? 0) + amount;
}

export function count(totals: PassTotals, pass: string, name: string, amount: number): void {
  addTo((totals[pass] ??= emptyRecord()), name, amount);
}

/** What the parsers fill in. */
export interface Figures {
  counters: PassTotals;
  remarks: PassTotals;
  timings: Record<string, number>;
}

export const emptyFigures = (): Figures => ({
  counters: emptyRecord(),
  remarks: emptyRecord(),
  timings: emptyRecord(),
});
