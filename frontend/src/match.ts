/** An exported page's search, by the rules and on the entries of `onnxlab/widgets/search.py`. */

export function matches<T extends { entry: string }>(nodes: Map<string, T>, text: string): [string, T][] {
  const plain = text.toLowerCase().replace(/[\][()'"]| +(?=[=,])|(?<=[=,:]) +/g, "");
  const words = plain.split(/[\s*]+/).filter(Boolean);
  const needles = words.map((word) => (/^(op:|dtype:|\w+=).+/.test(word) ? `\n${word}\n` : word));
  const hits = [...nodes].filter(([, { entry }]) => words.length && needles.every((needle) => entry.includes(needle)));
  const rank = ([, { entry }]: [string, T]) => {
    if (words.some((word) => `\n${entry}`.includes(`\n${word}\n`))) return 0;
    return words.some((word) => entry.includes(`\nop:${word}\n`)) ? 1 : 2;
  };
  return hits.sort((a, b) => rank(a) - rank(b));
}
