import fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { C_PROGRAM } from './support/programs.js';
import { OUT, project, until } from './support/project.js';

const nativeRules = (...names) =>
  names.map((name) => `def ${name}(**keys): native.${name}(**keys)\n`).join('');

/** With stand-ins for the rules that Bazel would download. */
const WORKSPACE = {
  WORKSPACE: ['cc', 'java']
    .map((name) => `local_repository(name = "rules_${name}", path = "rules")\n`)
    .join(''),
  'rules/WORKSPACE': '',
  'rules/cc/BUILD': '',
  'rules/cc/defs.bzl': nativeRules('cc_library', 'cc_binary', 'cc_toolchain', 'cc_toolchain_suite'),
  'rules/java/BUILD': '',
  'rules/java/defs.bzl': nativeRules(
    ...['runtime', 'toolchain', 'import', 'binary', 'library'].map((name) => `java_${name}`),
  ),
};

test("Bazel needs no edit, and shares neither the user's server nor their caches", async () => {
  const app = project({
    ...WORKSPACE,
    'main.c': C_PROGRAM['main.c'],
    'rules/work.c': C_PROGRAM['work.c'],
    'rules/BUILD': 'cc_library(name = "work", srcs = ["work.c"], visibility = ["//visibility:public"])\n',
    // --unique keeps the names of hot sections in the program.
    BUILD: `cc_binary(name = "app", srcs = ["main.c"], deps = ["@rules_cc//:work"], features = ["-supports_start_end_lib"],
      linkopts = ["-fuse-ld=bfd", "-Wl,--unique=.text.hot.*"])\n`,
  });
  app.write({
    '.bazelrc': `startup --output_user_root=${app.path('../bazel')} --host_jvm_args=-XX:TieredStopAtLevel=1
      build -c opt --incompatible_strict_action_env --disk_cache=${app.path('../disk')}\n`,
  });
  onTestFinished(() => app.sh('bazel shutdown; chmod -R u+w ../bazel'));
  await app.sh('bazel build //:app');
  const usersOwn = () => app.sh('readlink bazel-bin; cksum bazel-bin/app; find ../disk -type f | sort');
  const before = await usersOwn();

  const build = 'bazel build //:app && bazel info server_pid >>"$SCRATCH/servers"';
  const options = ['--build', build, '--train', 'bazel-bin/app', '--artifact', 'bazel-bin/app'];
  const { result } = await app.pgokit('run', '--no-measure', ...options);
  expect(result).toMatchObject({ match: 1, verified: true, diagnostics: [] });
  expect(result.units.map(({ source }) => source)).toEqual(['external/rules_cc/work.c', 'main.c']);
  expect(await app.sh(`readelf -SW ${OUT}/bazel-bin/app`)).toContain('.text.hot.work');
  app.expectPlain(`${OUT}/bazel-bin/app`);
  expect(await usersOwn()).toBe(before);

  const servers = app.read('../servers').trim().split('\n');
  expect(servers).toHaveLength(3);
  await until(() => !servers.some((pid) => fs.existsSync(`/proc/${pid}`)));
});
