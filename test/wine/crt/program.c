int main(int, char **, char **);
int _configure_narrow_argv(int), _crt_atexit(void (*)(void)), *__p___argc(void);
char ***__p___argv(void);
void exit(int), run_constructors(void), run_exit_handlers(void);

void mainCRTStartup(void) {
  _configure_narrow_argv(1);
  _crt_atexit(run_exit_handlers);
  run_constructors();
  exit(main(*__p___argc(), *__p___argv(), 0));
}
