// A runner that starts no process. A function says what each run does, and the clock advances by the time it gives.
import fs from 'node:fs';

export class FakeRunner {
  /** Every run so far, as `program` got it. */
  runs = [];
  /** The runs whose changes have been neither undone nor kept, oldest first. */
  inPlace = [];
  kept = [];
  /** The commands of the tests that were run. Each takes a second. */
  tests = [];
  #clock = 0;

  /** `program` gets `{ build, workload, options, sharesCore }`, and returns the fields of a record that matter to it. */
  constructor(program) {
    this.program = program;
  }

  now() {
    return this.#clock;
  }

  async run(build, workload, options, sharesCore = false) {
    const run = { id: this.runs.length, build, workload, options, sharesCore };
    this.runs.push(run);
    const defaults = { status: 0, seconds: 0.01, setupSeconds: 0, stoppedSeconds: 0, stdout: '', stderr: '' };
    const record = { id: run.id, ...defaults, ...(await this.program(run, this)) };
    this.#clock += record.setupSeconds + record.seconds;
    if (options.stderrFile !== undefined) {
      fs.writeFileSync(`${options.log}.out`, record.stdout);
      fs.writeFileSync(options.stderrFile, record.stderr);
    }
    if (options.serverFile !== undefined) fs.writeFileSync(options.serverFile, record.serverOutput ?? '');
    if (options.undo === 'later') this.inPlace.push(run);
    return record;
  }

  async runTest(build, command) {
    this.tests.push(command);
    this.#clock += 1;
    const run = { id: this.runs.length, build };
    for (const list of [this.runs, this.inPlace]) list.push(run);
    return { id: run.id };
  }

  runOnOneCore(runs) {
    return Promise.all(runs.map((run) => this.run(...run, true)));
  }

  undo({ id }) {
    const newest = this.inPlace.findLastIndex(({ build }) => build === this.runs[id].build);
    if (this.inPlace[newest]?.id !== id) throw new Error(`Run ${id} is not the newest in place.`);
    this.inPlace.splice(newest, 1);
  }

  undoSetup() {}

  keep(record) {
    this.undo(record);
    this.kept.push(this.runs[record.id]);
  }
}
