/** Finds the profile runtime's path in a link command that a driver printed, with or without quotes. */
export function runtimeInLinkLine(text: string): string | undefined {
  const words = [...text.matchAll(/"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(\S+)/g)].map(
    ([, doubleQuoted, singleQuoted, bare]) =>
      doubleQuoted?.replace(/\\(.)/g, '$1') ?? singleQuoted ?? bare ?? '',
  );
  return words.findLast((word) => /(clang|ldc)_rt\.profile[^/]*\.(a|lib)$/.test(word));
}
