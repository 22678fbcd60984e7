# SQLite's library, file by file: many headers and macros, in short runs.
cd sqlite/src && for pass in 1 2; do
  for source in btree.c pager.c json.c date.c printf.c func.c os_unix.c wal.c where.c select.c expr.c build.c vdbeaux.c util.c; do
    ../../tcc -w -B../.. -I../../include -I. -I.. -c $source -o ../part.o && cksum <../part.o || exit
  done
done
