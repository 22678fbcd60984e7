import { isFile, readText } from './files.js';

const SETTING = '/sys/kernel/mm/transparent_hugepage/enabled';

/** With `always` or `never`, a program's request for transparent huge pages changes nothing. */
export const givesHugePagesOnRequest = (): boolean =>
  isFile(SETTING) && readText(SETTING).includes('[madvise]');
