// What is offered for Go's collector, from the time that a sample shows in it.
import { sum } from '../base/collections.js';
import type { Offer, ProjectFacts } from './ingredient.js';

/** Marking, sweeping and the write barrier. Allocating is left out, because fewer collections do not shorten it. */
const COLLECTOR =
  /^(gcWriteBarrier|runtime\.(\(\*)?(gc|scan|mark|grey|findObject|tryDeferToSpanScan|wbBuf|bulkBarrier|spanQueue|.*([sS]weep|typePointers|MarkBits)))/;

/** A small heap is fastest with the little room that still fits the processor's cache. */
const MEGABYTES = [16, 64];

export function offerGoHeap({ languages, time }: ProjectFacts): Offer<number> | string {
  if (!languages.includes('go')) return 'the build has no Go code';
  const share = time && sum(time.functions, (each) => (COLLECTOR.test(each.name) ? each.share : 0));
  return { values: MEGABYTES, share };
}
