/*
 * Fetches and unpacks blocks of data: zlib streams in base64, in the page or in scripts beside it,
 * since scripts are all that a page may load from file://. viewer/view/tile_table.h gives the layout.
 */

import { element } from './dom.js';

/** @typedef {import('./types.js').Table} Table */

const ARRAYS = [Uint16Array, Uint32Array, Float64Array, Float64Array];
const REAL = 3,
  DELTA = 4;

/** @param {string} base64 */
export async function inflate(base64) {
  const text = atob(base64),
    packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Response(packed).body?.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * The page draws while the browser is still parsing it, so a block may be yet to come.
 * @param {string} id
 * @returns {Promise<string>}
 */
export async function embeddedBlock(id) {
  while (document.readyState === 'loading' && !document.getElementById(id)?.nextSibling) {
    await new Promise((resume) => setTimeout(resume, 10));
  }
  const text = document.getElementById(id)?.textContent;
  if (!text) throw new Error('the file is cut short');
  return text;
}

/** @param {string} url @returns {Promise<string>} */
export function externalBlock(url) {
  return new Promise((resolve, reject) => {
    const script = element('script', { src: url });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.dataset.block) resolve(script.dataset.block);
      else reject(new Error(`${url} is missing`));
    };
    document.head.append(script);
  });
}

class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  number() {
    let byte = this.bytes[this.at++],
      value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return value;
  }

  /** @param {number} size */
  take(size) {
    return this.bytes.slice(this.at, (this.at += size));
  }

  column() {
    const coding = this.number(),
      count = this.number();
    if (coding === REAL) return new Float64Array(this.take(8 * count).buffer);
    const values = new ARRAYS[coding % DELTA](count);
    if (coding < DELTA) {
      for (let i = 0; i < count; i++) values[i] = this.number();
      return values;
    }
    for (let i = 0, value = 0; i < count; i++) {
      const step = this.number();
      values[i] = value += step & 1 ? -(step + 1) / 2 : step / 2;
    }
    return values;
  }
}

/** @param {Uint8Array} bytes @returns {{tables: Record<string, Table>, bytes: number}} */
export function decodeTables(bytes) {
  /** @type {Record<string, Table>} */
  const tables = {};
  const reader = new Reader(bytes),
    names = new TextDecoder();
  let size = 0;
  while (reader.at < bytes.length) {
    const [table, name] = names.decode(reader.take(reader.number())).split('.');
    const column = ((tables[table] ??= {})[name] = reader.column());
    size += column.byteLength;
  }
  return { tables, bytes: size };
}
