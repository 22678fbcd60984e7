import { expect, test } from 'vitest';
import { choosesDate } from './own-date.ts';

test.each([
  'ifndef SOURCE_DATE_EPOCH\nSTAMP := $(shell git log -1 --format=%ct)\nendif',
  'STAMP = $(or $(SOURCE_DATE_EPOCH),1700000000)',
  'stamp = os.environ.get("SOURCE_DATE_EPOCH", os.path.getmtime("NEWS"))',
  'set(STAMP "2024-05-01")\r\nif(DEFINED ENV{SOURCE_DATE_EPOCH})\r\n  string(TIMESTAMP STAMP)\r\nendif()',
  'if [ -z "$SOURCE_DATE_EPOCH" ]; then\n  stamp=$(head -1 ChangeLog)\nfi',
])('a date of its own: %j', (code) => expect(choosesDate(code)).toBe(true));

test.each([
  'stamp = os.environ.get("SOURCE_DATE_EPOCH", time.time())',
  'VERSION = $(shell git describe)\nSTAMP = $(shell date -u -r $(SOURCE_DATE_EPOCH) || date)',
  '# Copyright 2020-01-01, see ChangeLog.\nifdef SOURCE_DATE_EPOCH',
  'STAMP := $(shell git log -1 --format=%ct)',
])('none: %j', (code) => expect(choosesDate(code)).toBe(false));
