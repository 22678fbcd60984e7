# Has the new compiler make a debug build of these standard modules with their tests, and counts the symbols.
for module; do
  build/bin/ldc2 -conf= -g -unittest -c -I runtime/druntime/src -I runtime/phobos -of=module.o runtime/phobos/std/"$module".d || exit
  nm module.o | wc -l
done
