# Prints a ninja file in the manner of a generator of code: deep chains, scoped variables, pools and order-only inputs.
BEGIN {
  print "tools = tools/bin\nflags = --strict --out-dir=$builddir\npool slow\n  depth = 4"
  print "rule generate\n  command = $tools/generate $flags $extra $in -o $out\n  description = GEN $out"
  print "rule bundle\n  command = $tools/bundle @$out.list\n  rspfile = $out.list\n  rspfile_content = $in_newline\n  pool = slow"
  for (chain = 0; chain < 1500; chain++) {
    print "build schemas/service$ " chain ".idl: phony"
    last = "schemas/service$ " chain ".idl"
    for (step = 0; step < 24; step++) {
      made = "gen/service" chain "/stage" step ".txt"
      print "build " made " | " made ".map: generate " last (chain > 0 ? " || gen/service" int(chain / 2) "/all" : "")
      print "  extra = --stage=" step " $flags"
      last = made
    }
    print "build gen/service" chain "/all: bundle " last " gen/service" chain "/stage3.txt.map"
  }
}
