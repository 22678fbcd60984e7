# Python's library, with other options: file types, several patterns, replacement, JSON, many lines at once.
rg="target/release/rg --sort path"
folder=/usr/lib/python3.11
{
  $rg --type py --json 'def [a-z_]+\(self' $folder | grep -c '"match"'
  $rg --glob '*.py' --replace '$2.$1' 'from (\w+) import (\w+)' $folder
  $rg --type py --multiline --count 'try:\n\s+\w+' $folder
  $rg --type py --fixed-strings --ignore-case --column -e lambda -e yield -e 'raise ' -e assert $folder
  $rg --type py --invert-match --count '^\s*(#|$)' $folder
  $rg --type py --files-with-matches '\p{Greek}|\p{Lu}{3}\d' $folder
} | cksum
