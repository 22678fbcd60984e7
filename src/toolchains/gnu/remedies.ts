// The remedies that GCC and Clang spell alike.
import type { RemedyFlags } from '../../ingredients/remedies.js';

export const GNU_REMEDIES: RemedyFlags = {
  'fat-objects': ['-ffat-lto-objects'],
  'no-fusing': ['-ffp-contract=off'],
  'no-strict-aliasing': ['-fno-strict-aliasing'],
  'wrapping-integers': ['-fwrapv'],
  'null-checks': ['-fno-delete-null-pointer-checks'],
};
