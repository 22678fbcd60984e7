// A real sshd on loopback, with its keys and its config in the test's folder.
import fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { freePort } from './free-port.js';

/** Afterwards, `ssh -F $SCRATCH/NAME/config device` reaches it. That folder is its HOME. */
export async function startSshd(app, name = 'ssh', PATH = '/usr/bin:/bin') {
  const [folder, port] = [`${app.scratch}/${name}`, await freePort()];
  await app.sh(
    `mkdir ${folder}; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f ${folder}/$key; done`,
  );
  app.write({
    [`${folder}/server`]: `ListenAddress 127.0.0.1:${port}
HostKey ${folder}/host
AuthorizedKeysFile ${folder}/user.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
Subsystem sftp internal-sftp
SetEnv HOME=${folder} PATH=${PATH}
`,
    [`${folder}/known`]: `[127.0.0.1]:${port} ${app.read(`${folder}/host.pub`)}`,
    [`${folder}/config`]: `Host device
HostName 127.0.0.1
Port ${port}
IdentityFile ${folder}/user
IdentitiesOnly yes
UserKnownHostsFile ${folder}/known
KexAlgorithms curve25519-sha256
BatchMode yes
`,
  });
  // Root's sshd shuts part of itself into this folder, which only the system's service makes.
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true });
  const { child, done } = app.start('/usr/sbin/sshd', ['-D', '-e', '-f', `${folder}/server`]);
  onTestFinished(() => void child.kill());
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => text.includes('Server listening') && resolve());
    void done.then(({ said }) => reject(new Error(`sshd has ended: ${said}`)));
  });
}
