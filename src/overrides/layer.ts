// Applies overrides as the outermost layer of every kind of build, so that all builds compile the same code.
import { groupBy } from '../base/collections.js';
import { warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import type { LayerStack } from '../intercept/interception.js';
import type { Source, Job } from '../toolchains/family.js';
import type { Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import { applyEdits } from './editing.js';
import { holds, type CompiledSource, type Rule } from './matching.js';

type PlacedStep = Pick<Job, 'toolchain' | 'step' | 'cwd'>;

const compileOf = ({ toolchain, step, cwd }: PlacedStep, source: Source, tree: Tree): CompiledSource => ({
  file: tree.name(tree.locate(cwd, source.path)),
  crate: source.crate,
  language: source.language,
  compiler: toolchain.family.name,
  version: toolchain.version,
  target: step.target,
});

export function withOverrides(
  stack: LayerStack,
  rules: readonly Rule[],
  tree: Tree,
  report: Report,
): LayerStack {
  if (rules.length === 0) return stack;

  function rulesFor(setting: PlacedStep, source: Source): Rule[] {
    // A configure check must see the unmodified compiler.
    if (setting.step.purpose === 'check') return [];
    const compile = compileOf(setting, source, tree);
    return rules.filter((rule) => rule.selects(compile) && holds(rule.when, compile));
  }

  const layer: Layer = async (job, next) => {
    const { sources } = job.step;
    const bySource = sources.map((source) => rulesFor(job, source));
    const applying = rules.filter((rule) => bySource.some((own) => own.includes(rule)));
    for (const rule of applying) {
      const others = sources.filter((_, index) => !bySource[index]?.includes(rule));
      if (others.length > 0) report(sharedCommand(rule, others));
    }
    return next(applying.length > 0 ? await applyEdits(job, applying, report) : job);
  };

  return {
    ...stack,
    layers: [layer, ...stack.layers],
    split(step, call) {
      if (step.sources.length < 2) return [step];
      const labels = (source: Source) => rulesFor({ ...call, step }, source).map(({ label }) => label);
      const groups = [...groupBy(step.sources, (source) => labels(source).join()).values()];
      return (groups.length > 1 ? call.toolchain.family.split?.(step, groups, call) : undefined) ?? [step];
    },
  };
}

const sharedCommand = ({ label }: Rule, others: readonly Source[]) =>
  warning(
    'override-shared',
    `The flags of ${label} also apply to ${listSome(others.map(({ path }) => path))}, because one command compiles them together and cannot be split.`,
    'Have the build compile the file on its own.',
  );
