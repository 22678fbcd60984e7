import { devNull } from 'node:os';
import type { Call, Step } from '../family.js';
import { planGnu } from '../gnu/plan.js';

/** As IR, it takes no notice of the flags of a language, and under LTO it makes the driver keep the linker's object. */
const EMPTY_SOURCE = ['-Wno-override-module', '-x', 'ir', devNull, '-x', 'none'];

/** For macOS the driver runs dsymutil only after a link that has a source, so the link of a split command gets one. */
export function planClang(call: Call, splitsSkipped = false): Step[] {
  const steps = planGnu(call, ['-Qunused-arguments'], splitsSkipped);
  const needsDsym = ({ link, target, flags }: Step) =>
    steps.length > 1 && link && target.os === 'macos' && flags.some((flag) => flag.startsWith('-g'));
  return steps.map((step) => (needsDsym(step) ? { ...step, args: [...EMPTY_SOURCE, ...step.args] } : step));
}
