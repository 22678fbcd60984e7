# usage: search.sh FOLDER PATTERN...
folder=$1
shift
for pattern; do
  for options in --line-number --count-matches '--only-matching --word-regexp' --context=2; do
    target/release/rg --sort path $options "$pattern" "$folder"
  done
done | cksum
