// Shows events on stderr: a live line on a terminal, plain lines anywhere else.
import type { Diagnostic } from '../base/diagnostic.js';
import type { Event } from '../base/events.js';
import { duration, plural } from '../base/wording.js';
import { indent, printable, styleFor } from './style.js';

export interface Verbosity {
  json?: boolean;
  quiet?: boolean;
  verbose?: boolean;
  /** Set if a command will use the terminal, which nothing else may then write to. */
  terminal?: object;
}

interface LiveLine {
  (text: string): void;
  clear(): void;
  done(): void;
}

const SEVERITY_COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;
const REFRESH_MS = 100;
/** Often enough that a CI job which watches for silence sees life. */
const PLAIN_REFRESH_MS = 30_000;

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
        // The stage before may have failed.
        this.stop();
        this.stage = { name: event.stage, started: performance.now() };
        if (event.reason) this.say(`${event.stage}: runs, because ${event.reason}`);
        else if (!this.live) this.say(`${event.stage}...`);
        this.keepRefreshing();
        return;
      case 'stage-finished': {
        const step = this.stage?.step;
        this.stop();
        this.say(
          `${style('green', '✓')} ${event.stage}  ${style('dim', `${step ? `${plural(step.done, step.unit)}, ` : ''}${duration(event.seconds)}`)}`,
        );
        return;
      }
      case 'stage-reused':
        this.say(
          `${style('green', '✓')} ${event.stage}  ${style('dim', 'kept from the last run, as its inputs are unchanged')}`,
        );
        return;
      case 'recipe-judged':
        this.stop();
        if (event.isDropped) this.say(`${style('red', '✗')} ${event.recipe}`);
        this.say(indent(printable(event.judgement)));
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
        if (!verbosity.quiet || event.diagnostic.severity === 'error')
          this.write(this.describe(event.diagnostic));
        return;
      case 'output':
        // The command's own output would be drawn over.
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
    else this.say(parts.join('  '));
  }

  private describe({ id, severity, message, detail, fix }: Diagnostic): string {
    const label = this.style([SEVERITY_COLOURS[severity], 'bold'], `${severity}[${id}]`);
    const excerpt = detail ? `${this.style('dim', indent(printable(detail), '  | '))}\n` : '';
    return `${label}: ${printable(message)}\n${excerpt}  ${this.style('bold', 'fix')}: ${printable(fix)}`;
  }

  private say(text: string): void {
    if (!this.verbosity.quiet) this.write(text);
  }

  private write(text: string): void {
    this.live?.clear();
    process.stderr.write(`${text}\n`);
  }
}
