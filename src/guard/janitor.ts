// A program of its own, which starts when pgokit has been killed.
import { setTimeout as sleep } from 'node:timers/promises';
import { recoverRun } from './recovery.js';

// The supervisors need a moment to kill what is still installing.
await sleep(100);
process.argv.slice(2).forEach(recoverRun);
