/* Short names for hosts. Those of one cluster may differ at their start, middle or end. */

/** @param {string[]} names */
function areDistinct(names) {
  return new Set(names).size === names.length;
}

/**
 * How many characters all names share at one end, short of cutting a number in two.
 * @param {string[]} names @param {(name: string, index: number) => string | undefined} at
 */
function shared(names, at) {
  const [first] = names;
  let length = 0;
  while (length < first.length && names.every((name) => at(name, length) === at(first, length)))
    length++;
  /** @param {string} name @param {number} index */
  const isDigit = (name, index) => /\d/.test(at(name, index) ?? '');
  if (names.some((name) => isDigit(name, length)))
    while (length && isDigit(first, length - 1)) length--;
  return length;
}

/**
 * Takes away what all names share: from their end, and then from their start.
 * @param {string[]} names @param {number} width
 */
function withoutShared(names, width) {
  const lengths = names.map(({ length }) => length),
    [shortest, longest] = [Math.min, Math.max].map((pick) => lengths.reduce((a, b) => pick(a, b)));
  const start = shared(names, (name, index) => name[index]);
  const end = Math.min(
    shortest - start,
    shared(names, (name, index) => name[name.length - 1 - index]),
  );
  // An ellipsis takes a character itself.
  const tail = end > 1 ? Math.min(end, longest - width + 1) : 0,
    excess = longest - Math.max(0, tail - 1) - width;
  const head = start > 1 && excess > 0 ? Math.min(start, excess + 1) : 0;
  return names.map(
    (name) => `${head ? '…' : ''}${name.slice(head, name.length - tail)}${tail ? '…' : ''}`,
  );
}

/** @param {string[]} hosts @param {number} width */
function shorten(hosts, width) {
  const local = hosts.map((host) => (/^[\d.]+$/.test(host) ? host : host.split('.')[0]));
  const names = areDistinct(local) ? local : hosts;
  if (names.every(({ length }) => length <= width)) return names;
  const cores = names.length > 1 ? withoutShared(names, width) : names;
  // What is still too long loses its middle, if some cut keeps the names apart.
  const middle = (width - 1) >> 1,
    heads = [...Array(width).keys()].sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle));
  for (const head of heads) {
    const cut = cores.map((name) =>
      name.length > width
        ? `${name.slice(0, head)}…${name.slice(name.length - (width - 1 - head))}`
        : name,
    );
    if (areDistinct(cut)) return cut;
  }
  return cores;
}

/**
 * By host, a name of at most `width` characters, or of more if two would read the same.
 * @param {import('./scene.js').Scene} scene @param {number} width
 */
export function shortHosts(scene, width) {
  return scene.memoize(`hosts ${width}`, [], () => shorten(scene.trace.meta.hosts, width));
}
