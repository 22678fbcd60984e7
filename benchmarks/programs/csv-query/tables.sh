seq 120000 | awk 'NR == 1 { print "id;client;item;amount" } { print $1 ";" $1 * 31 % 5000 ";item" $1 * 7 % 811 ";" $1 * 13 % 997 }' >orders.csv
seq 5000 | awk 'NR == 1 { print "id;name;city" } { print $1 ";client " $1 * 7919 % 10007 ";city" $1 % 60 }' >clients.csv
seq 90000 | awk 'NR == 1 { print "origin;goal;day;minutes" } { print "stop" $1 * 17 % 3001 ";stop" $1 * 29 % 2999 ";" $1 % 31 ";" $1 * 11 % 180 }' >trips.csv
seq 130000 | awk 'NR == 1 { print "author;posted;score;tags;body" } { printf "user%d;2021-%02d-%02d;%d;t%d t%d;\"On the Word %d; the \"\"rest\"\" is %x\"\n", $1 * 19 % 4001, $1 % 12 + 1, $1 % 28 + 1, $1 * 7 % 101, $1 % 23, $1 % 41, $1 * 3 % 977, $1 * 7919 }' >posts.csv
