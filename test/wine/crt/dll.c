void run_constructors(void), run_exit_handlers(void);

enum { PROCESS_DETACH, PROCESS_ATTACH };

int _DllMainCRTStartup(void *module, unsigned reason, void *reserved) {
  if (reason == PROCESS_ATTACH) run_constructors();
  else if (reason == PROCESS_DETACH) run_exit_handlers();
  return 1;
}
