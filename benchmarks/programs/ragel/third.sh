ragel/ragel -J -o third.out third.rl && cksum <third.out
