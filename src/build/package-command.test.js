import { expect, test } from 'vitest';
import { certainPrograms } from './package-command.ts';

test.each([
  ['cpack -G DEB', ['cpack']],
  ['mkdir -p "$PGOKIT_OUT/a b" && strip app; fpm -s dir\nlater', ['mkdir', 'strip', 'fpm']],
  ['./pack.sh && upload', ['./pack.sh']],
  // Each of these may work although a later word names no command now.
  ['. venv/bin/activate && twine upload', ['.']],
  ['mkdir bin && bin/tool', ['mkdir']],
  ['missing || true', []],
  ['PATH=tools:$PATH packer', []],
  ['pack() { tar cf a.tar app; }; pack', []],
  ['"$PACKER" app', []],
  ['echo "$(date "+%F; %T")"; packer', []],
])('%j is sure to start %j', (line, commands) => expect(certainPrograms(line)).toEqual(commands));
