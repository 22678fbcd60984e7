// The transport between the shims and this process. It knows nothing of compilers.
import { isWindows } from '../system/platform.js';
import { startFifoBroker } from './fifo-broker.js';
import { startPipeBroker } from './pipe-broker.js';

export type { Caller, Conclusion, Execution } from './caller.js';

/** If `serve` fails, or the broker itself does, `onError` is told and the shim exits with status 1. */
export const startBroker = isWindows ? startPipeBroker : startFifoBroker;
