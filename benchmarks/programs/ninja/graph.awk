# Prints a ninja file with `modules` libraries of `files` sources each.
BEGIN {
  print "rule compile\n  command = c++ $options -c $in -o $out\nrule archive\n  command = ar rc $out $in"
  for (module = 0; module < modules; module++) {
    objects = ""
    for (file = 0; file < files; file++) {
      object = "obj/module" module "/part" file ".o"
      objects = objects " " object
      printf "build %s: compile src/module%d/./part%d.cc |", object, module, file
      for (header = 0; header < 8; header++) printf " include/module%d/../api%d.h", (module + header) % modules, (file * header) % 97
      print "\n  options = -O2 -DMODULE=" module " -Iinclude/module" module
    }
    print "build lib/module" module ".a: archive" objects
  }
}
