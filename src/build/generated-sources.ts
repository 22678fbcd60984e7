// Notices a generator that writes different code in each build. If it only reorders branches, the control-flow hashes
// still match, so the compiler silently applies each branch's counts to another branch.
import { unique } from '../base/collections.js';
import { warning, type Diagnostic } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { listSome } from '../base/wording.js';
import type { Match } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import { isFile, readText, statOf } from '../system/files.js';
import { isOldFile, matchFiles, type BuiltTree } from './artifacts.js';

const SOURCES = '**/*.{c,cc,cpp,cxx,h,hh,hpp,hxx,inc,inl,ipp,def,tbl,rs,f90,F90}';
/** A file with a smaller share of the counts, such as one that holds the build date, may differ freely. */
const HOT_SHARE = 0.01;

/** Comments and line directives are left out, since they often hold a date or a path. */
function digestsOf(file: string) {
  const words =
    readText(file)
      .replace(/\/\*[^]*?\*\/|^\s*(\/\/|# *line ).*/gm, '')
      .match(/\w+|\S/g) ?? [];
  return { text: shortDigest(words.join(' ')), words: shortDigest(words.sort().join(' ')) };
}

/** Only a private copy knows which files its build made. */
export function generatedSources(build: BuiltTree): Profile['generated'] {
  const { tree, snapshot } = build;
  const names = (snapshot ? matchFiles([SOURCES], tree.root) : []).filter(
    (name) => !isOldFile(build, name) && isFile(tree.path(name)),
  );
  return names.length > 0
    ? Object.fromEntries(names.map((name) => [name, digestsOf(tree.path(name))]))
    : undefined;
}

/** The ledger does not say which compiles read a header, so a header is reported only if it was reordered. */
export function changedGeneratedSources(
  build: BuiltTree,
  { generated = {} }: Profile,
  { entries, total }: Match,
): Diagnostic[] {
  const { tree, snapshot } = build;
  const digestsNow = (name: string) => (isFile(tree.path(name)) ? digestsOf(tree.path(name)) : undefined);
  const reordered = Object.entries(generated).flatMap(([name, before]) => {
    const now = digestsNow(name);
    return now?.words === before.words && now.text !== before.text ? name : [];
  });
  const isGenerated = (name: string) =>
    snapshot && tree.holds(tree.path(name))
      ? !isOldFile(build, name)
      : (statOf(tree.path(name))?.mtimeMs ?? Infinity) > performance.timeOrigin;
  const rewritten = entries.flatMap(({ entry, trainedAs, counts }) => {
    const [{ path: name, digest }, before] = [entry.sources[0], trainedAs?.sources[0]];
    const differs =
      counts.used > total * HOT_SHARE &&
      before?.path === name &&
      before.digest !== digest &&
      isGenerated(name);
    return differs && (!generated[name] || generated[name].text !== digestsNow(name)?.text) ? name : [];
  });
  const files = unique([...reordered, ...rewritten]);
  const message = `The build generated ${listSome(files)} differently than for the training, so counts may have gone to the wrong branches.`;
  const fix =
    "Make the generator's output reproducible, as by sorting it or with PYTHONHASHSEED=0, and train again.";
  return files.length > 0 ? [warning('generated-source-differs', message, fix)] : [];
}
