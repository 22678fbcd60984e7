// Runs the workloads of one build in any order and any number of times. Each run starts from the files that the build
// and the workloads before it in the list would leave, and sees no others.
import type { Build } from '../build/builder.js';
import type { Workload } from '../config/schema.js';
import type { Runner, RunRecord, WorkloadOptions } from './runner.js';

export class Sequence {
  /** The runs whose changes are in place, oldest first. */
  private readonly applied: { index: number; record: RunRecord }[] = [];
  private position = 0;

  constructor(
    private readonly runner: Runner,
    private readonly build: Build,
    private readonly workloads: readonly Workload[],
    private readonly logOf: (index: number) => string,
    /** The indices of the workloads that are known to write nothing, and so need not run for a later one. */
    readonly readOnly = new Set<number>(),
  ) {}

  /** Runs one workload, with `change` made to its keys, and leaves its files in place until `rewind`. */
  async run(
    index: number,
    options: Partial<WorkloadOptions> = {},
    change: Partial<Workload> = {},
  ): Promise<RunRecord> {
    await this.moveTo(index);
    const workload = { ...(this.workloads[index] as Workload), ...change };
    const record = await this.runner.run(this.build, workload, {
      log: this.logOf(index),
      ...options,
      undo: 'later',
    });
    this.applied.push({ index, record });
    this.position = index + 1;
    if (record.written?.length === 0 && workload.setup === undefined) this.readOnly.add(index);
    return record;
  }

  /** Brings the build to the state in which this workload starts. */
  async moveTo(index: number): Promise<void> {
    this.rewind(index);
    for (let earlier = this.position; earlier < index; earlier++) {
      this.position = earlier;
      if (!this.readOnly.has(earlier)) await this.run(earlier);
    }
    this.position = index;
  }

  /** Lets this workload start without the files of the earlier ones. */
  skipTo(index: number): void {
    this.rewind();
    this.position = index;
  }

  /** Undoes this workload and those after it. By default that restores the files as the build left them. */
  rewind(index = 0): void {
    this.position = Math.min(this.position, index);
    for (let last = this.applied.at(-1); last && last.index >= index; last = this.applied.at(-1)) {
      this.applied.pop();
      this.runner.undo(last.record);
    }
  }
}
