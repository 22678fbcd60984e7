"""The standard library at work on its own source: parsers, comparisons, copies and coroutines."""
import ast
import asyncio
import copy
import difflib
import fractions
import io
import json
import textwrap
import tokenize
import zlib

with open("Lib/argparse.py", encoding="utf-8") as file:
    source = file.read()
lines = source.splitlines()
tokens = [token.string for token in tokenize.generate_tokens(io.StringIO(source).readline)]
tree = ast.parse(source)
rewritten = ast.unparse(copy.deepcopy(tree))
changes = list(difflib.unified_diff(lines, rewritten.splitlines()))
records = [{"line": number, "words": line.split()} for number, line in enumerate(lines)]
harmonic = sum(fractions.Fraction(1, number) for number in range(1, 3000))


async def count(depth):
    return 1 if depth == 0 else sum(await asyncio.gather(*(count(depth - 1) for _ in range(5))))


results = [
    tokens,
    changes,
    ast.dump(tree),
    textwrap.wrap(source, 60),
    json.loads(json.dumps(records, indent=1)),
    harmonic.denominator % 1000003,
    asyncio.run(count(5)),
]
print(zlib.adler32(repr(results).encode()))
