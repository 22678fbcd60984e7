// The names that Go gives functions, such as `example.com/x/lib%2ev2.(*Tree[...]).Walk.func1`.

/** The package is empty for assembly and for compiler-generated symbols such as `type:.eq.main.T`. */
export function splitSymbol(name: string): { prefix: string; package: string; rest: string } {
  const [, prefix = '', rest = name] = /^((?:[^[(:]*\/)?[^./[(:]+)\.(.+)$/s.exec(name) ?? [];
  const unescaped = prefix.replace(/%([0-7][0-9a-f])/g, (_, code: string) =>
    String.fromCharCode(parseInt(code, 16)),
  );
  return { prefix, package: unescaped, rest };
}

/** In a test binary, a main package's symbols have its import path instead of `main`. */
export function movedSymbol(name: string, from: string, to: string): string {
  const symbol = splitSymbol(name);
  return symbol.package === from ? `${to.replace(/\.(?!.*\/)/g, '%2e')}.${symbol.rest}` : name;
}

/** `(*Tree[int]).Walk.func1` gives Tree, Walk and func1. */
export function symbolParts(name: string): string[] {
  let { rest } = splitSymbol(name);
  for (let before = ''; before !== rest;) [before, rest] = [rest, rest.replace(/\[[^[\]]*\]/g, '')];
  return rest.replace(/[(*)]/g, '').split(/[.-]/);
}
