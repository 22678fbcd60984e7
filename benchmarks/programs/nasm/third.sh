./nasm -f win64 -g third.asm -o third.obj -l third.lst && cksum <third.lst
