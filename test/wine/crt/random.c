/* bcryptprimitives.dll, which Rust's standard library imports and Wine 8 lacks. */
unsigned char RtlGenRandom(void *, unsigned long) __asm__("SystemFunction036");

__declspec(dllexport) int ProcessPrng(void *buffer, size_t size) { return RtlGenRandom(buffer, size); }
