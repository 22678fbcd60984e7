seq 120000 | awk 'NR == 1 { print "id;client;item;amount" } { print $1 ";" $1 * 31 % 5000 ";item" $1 * 7 % 811 ";" $1 * 13 % 997 }' >orders.csv
seq 5000 | awk 'NR == 1 { print "id;name;city" } { print $1 ";client " $1 * 7919 % 10007 ";city" $1 % 60 }' >clients.csv
seq 90000 | awk 'NR == 1 { print "origin;goal;day;minutes" } { print "stop" $1 * 17 % 3001 ";stop" $1 * 29 % 2999 ";" $1 % 31 ";" $1 * 11 % 180 }' >trips.csv
