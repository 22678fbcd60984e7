import { createHash } from 'node:crypto';

export const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

/** A 64-bit hash of any JSON values, for file names and cache keys. */
export const shortDigest = (...parts: unknown[]): string => sha256(JSON.stringify(parts)).slice(0, 16);
