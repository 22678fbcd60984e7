// The plain script that pgokit is compared with.
import { quote } from './support.js';

/** Shell lines that build a fresh copy of `source` in `tree`, with wrappers that give GCC these flags. */
export function buildWithFlags(source, tree, build, flags) {
  const wrappers = quote(`${tree}-wrappers`);
  const wrap = (name) =>
    `printf '#!/bin/sh\\nexec %s "$@" %s\\n' "$(command -v ${name})" ${quote(flags)} >${wrappers}/${name}`;
  return [
    `rm -rf ${quote(tree)} ${wrappers}`,
    `mkdir ${quote(tree)} ${wrappers}`,
    `tar -C ${quote(source)} --exclude .pgokit -c . | tar -C ${quote(tree)} -x`,
    ...(flags ? [...['cc', 'gcc', 'c++', 'g++'].map(wrap), `chmod +x ${wrappers}/*`] : []),
    `(cd ${quote(tree)} && PATH=${wrappers}:$PATH && ${build.trim()})`,
  ].join(' &&\n');
}
