import { isFile, readText } from './files.js';

const SETTING = '/sys/kernel/mm/transparent_hugepage/enabled';

/** The other settings give them to every program, or to none. */
export const givesHugePagesOnRequest = (): boolean =>
  isFile(SETTING) && readText(SETTING).includes('[madvise]');
