// Changes settings of glibc's malloc as a program starts. NO_FASTBINS and PADDING select them.
#include "malloc-settings.h"

static void change_settings(void) {
#ifdef NO_FASTBINS
  // Small blocks are merged as they are freed, and not in one sweep later, when they have left the processor's cache.
  __libc_mallopt(M_MXFAST, 0);
#endif
#ifdef PADDING
  // Setting the pad stops glibc from raising the two thresholds as a program frees large blocks, so they get the highest
  // values that they could have reached. A 32-bit glibc refuses the first.
  if (!__libc_mallopt(M_MMAP_THRESHOLD, 32 * MB)) return;
  __libc_mallopt(M_TRIM_THRESHOLD, 64 * MB);
  __libc_mallopt(M_TOP_PAD, 4 * MB);
#endif
}
