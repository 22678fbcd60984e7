// A report on a text: splitting, sets, sorting and YAML.
local text = std.join(' ', [std.char(97 + n * 7 % 26) + std.char(97 + n * n % 23) + (n % 11) for n in std.range(1, 250)]);
local words = std.split(text, ' ');
local counts = { [word]: std.count(words, word) for word in std.set(words[0:80]) };
std.manifestYamlDoc({ counts: counts, encoded: std.base64(text), upper: std.asciiUpper(text), sorted: std.sort(words) })
