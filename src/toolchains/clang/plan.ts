import { devNull } from 'node:os';
import type { Call, Step } from '../family.js';
import { planGnu } from '../gnu/plan.js';

/** An empty IR source. It ignores language flags, and with LTO it makes the driver keep the linker's object. */
const EMPTY_SOURCE = ['-Wno-override-module', '-x', 'ir', devNull, '-x', 'none'];

/** On macOS the driver runs dsymutil only if the link has a source, so the link of a split command gets an empty one. */
export function planClang(call: Call, splitsSkipped = false): Step[] {
  const steps = planGnu(call, ['-Qunused-arguments'], splitsSkipped);
  const needsDsym = ({ link, target, flags }: Step) =>
    steps.length > 1 && link && target.os === 'macos' && flags.some((flag) => flag.startsWith('-g'));
  return steps.map((step) => (needsDsym(step) ? { ...step, args: [...EMPTY_SOURCE, ...step.args] } : step));
}
