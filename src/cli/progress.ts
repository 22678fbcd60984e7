// Prints events on stderr: a status line that updates in place on a terminal, and plain lines anywhere else.
import { needsAction, type ReportedDiagnostic } from '../base/diagnostic.js';
import type { Event } from '../base/events.js';
import { duration, plural } from '../base/wording.js';
import { indent, printable, styleFor } from './style.js';

export interface Verbosity {
  json?: boolean;
  quiet?: boolean;
  verbose?: boolean;
  /** Set if the user's command takes over the terminal, so that no status line may be drawn. */
  terminal?: object;
}

interface LiveLine {
  (text: string): void;
  clear(): void;
  done(): void;
}

const SEVERITY_COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;
const REFRESH_MS = 100;
/** Frequent enough for CI systems that kill a silent job. */
const PLAIN_REFRESH_MS = 30_000;

/** Tells a newcomer what each stage of `pgokit run` is for. */
const STAGE_PURPOSES: Partial<Record<string, string>> = {
  copy: 'a private copy of the project to build in',
  'baseline build': 'your usual build, to compare with',
  'baseline workloads': "records the baseline's results, to compare with later",
  'instrumented build': 'a build that counts how often each part of the code runs',
  training: 'runs the instrumented build; its counts are the profile',
  'second training': 'shows whether the counts differ by chance, so that the last ones can stay',
  'optimized build': 'a build in which the compiler uses the profile',
  cure: 'looks for per-file changes that make the failed build work',
  verify: 'checks that the optimized build behaves like the baseline',
  measure: 'times both builds; a round is one run of each',
  deliver: 'puts the finished files in the output folder',
};

export class Progress {
  private readonly style = styleFor(process.stderr);
  private timer: NodeJS.Timeout | undefined;
  private stage:
    { name: string; started: number; firstStep?: number; step?: Event & { type: 'progress' } } | undefined;

  private constructor(
    private readonly verbosity: Verbosity,
    private live: LiveLine | undefined,
  ) {}

  static async start(verbosity: Verbosity): Promise<Progress> {
    const isLive =
      process.stderr.isTTY && process.env.TERM !== 'dumb' && !verbosity.quiet && !verbosity.terminal;
    return new Progress(
      verbosity,
      isLive ? (await import('log-update')).createLogUpdate(process.stderr, { showCursor: true }) : undefined,
    );
  }

  readonly show = (event: Event): void => {
    const { style, verbosity } = this;
    switch (event.type) {
      case 'stage-started':
        // The previous stage may have failed, and then sent no `stage-finished`.
        this.stop();
        this.stage = { name: event.stage, started: performance.now() };
        if (!this.live) this.say(`${event.stage}...`);
        this.keepRefreshing();
        return;
      case 'stage-finished': {
        const step = this.stage?.step;
        this.stop();
        const steps = step ? `${plural(step.done, step.unit)}, ` : '';
        // With several profile groups, a stage's name ends in the number of its group.
        const purpose = STAGE_PURPOSES[event.stage.replace(/-\d+$/, '')];
        const details = `${steps}${duration(event.seconds)}${purpose ? `  (${purpose})` : ''}`;
        this.sayDone(event.stage, details);
        return;
      }
      case 'stage-reused':
        this.sayDone(event.stage, 'reused from the last run, because its inputs are unchanged');
        return;
      case 'recipe-judged':
        this.stop();
        if (event.isDropped) this.say(`${style('red', '✗')} ${event.recipe}`);
        this.say(
          indent(printable(event.isDropped ? event.judgement : `${event.recipe}, ${event.judgement}`)),
        );
        return;
      case 'progress':
        if (!this.stage) return;
        // One stage of `tune` holds several builds.
        if (event.done === 1) this.stage.firstStep = performance.now();
        this.stage.step = event;
        return;
      case 'plan':
        this.say(event.lines.map((line) => `plan: ${line}`).join('\n'));
        return;
      case 'finding':
        this.say(indent(printable(event.text)));
        return;
      case 'detail':
        if (verbosity.verbose) this.say(style('dim', printable(event.text)));
        return;
      case 'diagnostic':
        if (
          verbosity.quiet
            ? event.diagnostic.severity === 'error'
            : verbosity.verbose || needsAction(event.diagnostic)
        )
          this.write(this.describe(event.diagnostic));
        return;
      case 'output':
        // The status line would overwrite the command's output, so switch to plain lines.
        if (this.live) {
          this.live.clear();
          this.live = undefined;
          this.keepRefreshing();
        }
        (event.stream === 'stdout' && !verbosity.json ? process.stdout : process.stderr).write(event.data);
    }
  };

  stop(): void {
    clearInterval(this.timer);
    this.stage = undefined;
    this.live?.clear();
  }

  private keepRefreshing(): void {
    clearInterval(this.timer);
    if (this.verbosity.terminal || !this.stage) return;
    this.timer = setInterval(() => this.refresh(), this.live ? REFRESH_MS : PLAIN_REFRESH_MS).unref();
  }

  private refresh(): void {
    if (!this.stage) return;
    const { name, started, firstStep = started, step } = this.stage;
    const parts = [name];
    if (step)
      parts.push(
        step.expected && step.done <= step.expected
          ? `${step.done} of ${plural(step.expected, step.unit)}`
          : plural(step.done, step.unit),
      );
    parts.push(duration((performance.now() - started) / 1000));
    if (step?.expected && step.done > 2 && step.done < step.expected) {
      const share = step.share ?? (step.done - 1) / (step.expected - 1);
      const secondsSoFar = (performance.now() - firstStep) / 1000;
      parts.push(`about ${duration(Math.max(0, secondsSoFar / share - secondsSoFar))} left`);
    }
    if (this.live) this.live(`${this.style('cyan', '•')} ${parts.join('  ')}`);
    else this.say(`still running: ${parts.join('  ')}`);
  }

  private describe(diagnostic: ReportedDiagnostic): string {
    const { id, severity, message, detail, fix } = diagnostic;
    const label = this.style([SEVERITY_COLOURS[severity], 'bold'], `${severity}[${id}]`);
    const excerpt = detail ? `\n${this.style('dim', indent(printable(detail), '  | '))}` : '';
    const advice = needsAction(diagnostic) ? `\n  ${this.style('bold', 'fix')}: ${printable(fix)}` : '';
    return `${label}: ${printable(message)}${excerpt}${advice}`;
  }

  private sayDone(stage: string, details: string): void {
    this.say(`${this.style('green', '✓')} ${stage}  ${this.style('dim', details)}`);
  }

  private say(text: string): void {
    if (!this.verbosity.quiet) this.write(text);
  }

  private write(text: string): void {
    this.live?.clear();
    process.stderr.write(`${text}\n`);
  }
}
