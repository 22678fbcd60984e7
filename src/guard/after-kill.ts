// The program that the watchdog starts when pgokit has been killed, to undo that run's installs.
import { setTimeout as sleep } from 'node:timers/promises';
import { recoverRun } from './recovery.js';

// The supervisors need a moment to kill the commands that are still installing.
await sleep(100);
for (const folder of process.argv.slice(2)) await recoverRun(folder);
