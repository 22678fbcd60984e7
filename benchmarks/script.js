// The plain script that pgokit is compared with.
import { quote } from './support.js';

const GCC = { cc: 'gcc', gcc: 'gcc', 'c++': 'g++', 'g++': 'g++' };

/** Shell lines that build a fresh copy of `source` in `tree`, with wrappers that give the compilers these flags. */
export function buildWithFlags(source, tree, build, flags) {
  const wrappers = quote(`${tree}-wrappers`);
  const wrap = (name, real, added) =>
    `printf '#!/bin/sh\\nexec %s "$@" %s\\n' "$(command -v ${real})" ${quote(added)} >${wrappers}/${name}`;
  const wrapped = Object.entries(GCC).map(([name, real]) => wrap(name, real, flags));
  return [
    `rm -rf ${quote(tree)} ${wrappers}`,
    `mkdir ${quote(tree)} ${wrappers}`,
    `tar -C ${quote(source)} --exclude .pgokit -c . | tar -C ${quote(tree)} -x`,
    ...(flags ? [...wrapped, `chmod +x ${wrappers}/*`] : []),
    `(cd ${quote(tree)} && PATH=${wrappers}:$PATH && ${build.trim()})`,
  ].join(' &&\n');
}
