export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Rounds down, so that a small loss never reads as 100%. */
export const percent = (share: number): string => `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(1)}%`;

/** For a share that was sampled, and so is not good to a tenth of a percent. */
export const roughPercent = (share: number): string => `${Math.round(100 * share)}%`;

export function listSome(items: readonly string[], limit = 5): string {
  const shown = items.slice(0, limit).join(', ');
  return items.length > limit ? `${shown} and ${items.length - limit} more` : shown;
}

export function duration(seconds: number): string {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function describeBytes(bytes: number): string {
  const [scale, unit] = bytes >= 1e9 ? [1e9, 'GB'] : bytes >= 1e6 ? [1e6, 'MB'] : [1e3, 'kB'];
  return bytes < 1000 ? `${bytes} B` : `${(bytes / scale).toFixed(scale === 1e3 ? 1 : 2)} ${unit}`;
}

export const ratioWithInterval = ({ ratio, low, high }: Record<'ratio' | 'low' | 'high', number>): string =>
  `${ratio.toFixed(3)}x (${low.toFixed(3)} to ${high.toFixed(3)})`;

export const escapeRegExp = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');

/** Adds a number to a name that is taken, and marks the result as taken. */
export function claimName(name: string, taken: Set<string>): string {
  let free = name;
  for (let number = 2; taken.has(free); number++) free = `${name} (${number})`;
  taken.add(free);
  return free;
}
