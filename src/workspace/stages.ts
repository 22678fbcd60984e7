import { shortDigest } from '../base/digest.js';
import { readNote, remove, writeJson } from '../system/files.js';
import type { State } from './state.js';

/** What a stage's product depends on, under names that read well before "changed". */
export type StageInputs = Record<string, unknown>;

interface Fingerprint {
  stage: string;
  inputs: Record<string, string>;
  product: unknown;
}

/** Records which stages finished, and from what, for `run --resume`. Each place holds one stage's product. */
export class Stages {
  constructor(private readonly state: State) {}

  /** The stage's product, or else why it has to run. */
  recall(place: string, stage: string, inputs: StageInputs): { product: unknown } | { reason: string } {
    const stored = readNote(this.file(place)) as Fingerprint | undefined;
    if (stored?.stage !== stage) return { reason: 'no finished one was kept' };
    const changed = Object.keys(inputs).filter((name) => stored.inputs[name] !== shortDigest(inputs[name]));
    return changed.length > 0 ? { reason: `${changed.join(' and ')} changed` } : { product: stored.product };
  }

  /** Comes before the product is touched, so that a kill never leaves a fingerprint without its product. */
  forget(place: string): void {
    remove(this.file(place));
  }

  record(place: string, stage: string, inputs: StageInputs, product: unknown): void {
    const digests = Object.entries(inputs).map(([name, value]) => [name, shortDigest(value)] as const);
    writeJson(this.file(place), {
      stage,
      inputs: Object.fromEntries(digests),
      product,
    } satisfies Fingerprint);
  }

  private file(place: string): string {
    return this.state.privateFolder('stages', `${place}.json`);
  }
}
