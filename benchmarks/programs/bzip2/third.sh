# Machine code, where the other two have text.
head -c 5000000 "$(gcc -print-prog-name=cc1)" | ./bzip2 -6 | ./bzip2 -d | cksum
