import fs from 'node:fs';
import { gunzipSync } from 'node:zlib';

/** The counts of the profile in a project's state folder, by format. */
export function savedCounts(app) {
  const folder = app.path('.pgokit/profile');
  const { data } = JSON.parse(fs.readFileSync(`${folder}/profile.json`, 'utf8'));
  return JSON.parse(gunzipSync(fs.readFileSync(`${folder}/${data.file}`)));
}

/** The counters of a function in the saved profile. */
export function countsOf(app, name) {
  const { llvm, gcov } = savedCounts(app);
  const gcc = gcov.flatMap(({ functions }) => functions).find((fn) => fn.name === name);
  return gcc?.counters[0].counts ?? llvm.functions.find((fn) => fn.name === name)?.counts;
}

/** `work` has no branch here, so its one counter is the number of calls. */
export const COUNTED = {
  'work.c': 'volatile unsigned sink;\nunsigned work(unsigned n) { sink = n; return n; }\n',
};

export const calls = (count) => `for (unsigned n = 0; n < ${count}; n++) work(n);`;
