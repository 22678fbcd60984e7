import { createHash } from 'node:crypto';

export const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

/** A short digest of anything that JSON can hold, for names of files and for fingerprints. */
export const shortDigest = (...parts: unknown[]): string => sha256(JSON.stringify(parts)).slice(0, 16);
