// Runs a build's workloads so that each finds the files that the build and the workloads before it left, and no others.
import type { Workload } from '../config/schema.js';
import type { LoadedFile, Trace } from '../guard/trace.js';
import { statOf } from '../system/files.js';
import { runWorkload, type Venue, type WorkloadOptions, type WorkloadRun } from './run.js';

export interface SequenceItem {
  workload: Workload;
  /** The path of its logs, less their suffix. */
  log: string;
}

export interface Doings {
  ran: WorkloadRun;
  /** Both leave out what `setup` did. `loaded` is undefined where the system cannot tell. */
  loaded: LoadedFile[] | undefined;
  written: string[];
}

export class Sequence {
  /** The traces of the runs whose files are in the copy, oldest first. */
  private readonly applied: { index: number; trace: Trace }[] = [];
  private position = 0;

  /** `readOnly` has the positions of the workloads that are known to write nothing, and need not run for a later one. */
  constructor(
    private readonly venue: Venue,
    private readonly items: readonly SequenceItem[],
    readonly readOnly = new Set<number>(),
  ) {}

  /** Runs one workload, and leaves its files in place. `inspect` sees them, and the programs that it loaded. */
  async run<T>(
    index: number,
    inspect: (doings: Doings) => T | Promise<T>,
    options: Partial<WorkloadOptions> & { workload?: Workload } = {},
  ): Promise<T> {
    await this.moveTo(index);
    const item = this.items[index] as SequenceItem;
    const { workload = item.workload } = options;
    const start = () => {
      const trace = this.venue.guard.trace({ undoable: true });
      this.applied.push({ index, trace });
      return trace;
    };
    const [setupTrace, trace] = [workload.setup === undefined ? undefined : start(), start()];
    const prepared = new Map<string, number | undefined>();
    const afterSetup = () =>
      setupTrace?.written()?.forEach((file) => prepared.set(file, statOf(file)?.mtimeMs));
    this.position = index + 1;
    const ran = await runWorkload(workload, this.venue, {
      log: item.log,
      ...options,
      trace,
      setupTrace,
      afterSetup,
    });
    const written = trace.written();
    const isNew = (file: string) => !prepared.has(file) || prepared.get(file) !== statOf(file)?.mtimeMs;
    if (written?.length === 0 && !setupTrace) this.readOnly.add(index);
    return inspect({ ran, loaded: trace.loaded(), written: written?.filter(isNew) ?? [] });
  }

  /** Brings the copy to the state in which this workload starts. */
  async moveTo(index: number): Promise<void> {
    this.rewind(index);
    for (let earlier = this.position; earlier < index; earlier++) {
      this.position = earlier;
      if (!this.readOnly.has(earlier)) await this.run(earlier, () => undefined);
    }
    this.position = index;
  }

  /** Lets this workload start from the copy as the build left it. */
  skipTo(index: number): void {
    this.rewind();
    this.position = index;
  }

  /** Undoes this workload and those after it. By default the copy is then as the build left it. */
  rewind(index = 0): void {
    this.position = Math.min(this.position, index);
    for (let last = this.applied.at(-1); last && last.index >= index; last = this.applied.at(-1)) {
      this.applied.pop();
      try {
        last.trace.undo();
      } finally {
        last.trace.close();
      }
    }
  }
}
