// From version 14, GCC calls this when an exception leaves a noexcept function. An older libstdc++ lacks it.
void *__cxa_begin_catch(void *);
void _ZSt9terminatev(void);

__attribute__((visibility("hidden"))) void __cxa_call_terminate(void *exception) {
  if (exception) __cxa_begin_catch(exception);
  _ZSt9terminatev();
}
