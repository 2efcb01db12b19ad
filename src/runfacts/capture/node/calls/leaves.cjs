// Reduces a value to a few named scalars that two runs can be compared by. No text is kept.
// The notation is that of `CallsSampled`. No getter, trap or method of the program's is run.
'use strict';

const { types } = require('node:util');
const { runInNewContext } = require('node:vm');

const UNSTEADY = '~';
const [MOST_LEAVES, MOST_ITEMS, MOST_FIELDS, DEPTH] = [24, 5, 16, 3];
const [LONGEST_TEXT, LARGEST] = [1000, 1e13];

// A realm of our own: no test has replaced its methods, and its matches leave `RegExp.$1` alone.
const own = runInNewContext('({ RegExp, Object, Function, Date, Map, Set, Array })');
const pattern = (...parts) => new own.RegExp(parts.map((part) => part.source).join('|'), 'g');
const whole = (part) => new own.RegExp(`^(?:${part.source})$`);
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = own.Object;
const { isArray } = own.Array;
const { isDate, isMap, isModuleNamespaceObject, isProxy, isSet } = types;
const PLAIN = Object.prototype;

const NAME = whole(/[A-Za-z_]{1,40}[0-9]?/);
const MOMENT = whole(/(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)[\d.:+Z-]*)?/);
// What two healthy runs disagree on: temporary paths, ports, times of day, ids and tokens.
const RANDOM = pattern(
  /\/(?:tmp|var\/folders)\/\S*|:\d{4,5}\b|\d\d:\d\d:\d\d[\d.]*/,
  /(?<![\w+-])(?:(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{8,}|[\w+-]{20,})|\d{7,}/,
);

const sources = new Set();
const verdicts = new WeakMap();

/** The classes that this text defines are the project's. */
const learnSource = (source) => sources.add(source);

/** Each is `path=scalar`, shallowest first. A library's object has none. */
function leaves(name, value) {
  const itself = scalar(value);
  if (itself) return [`${name}=${itself}`];
  const found = [];
  const waiting = [[name, value, DEPTH]];
  for (const [path, holder, depth] of waiting) {
    for (const [suffix, item] of parts(holder)) {
      const text = scalar(item);
      if (text) found.push(`${path}${suffix}=${text}`);
      else if (depth > 1 && waiting.length < MOST_FIELDS && isReadable(item))
        waiting.push([path + suffix, item, depth - 1]);
    }
    if (found.length >= MOST_LEAVES) break;
  }
  return found;
}

function scalar(value) {
  switch (typeof value) {
    case 'string':
      return digest(value.slice(0, LONGEST_TEXT));
    case 'number':
      return Number.isInteger(value) ? integer(value) : `${value}`;
    case 'bigint':
      return integer(value);
    case 'boolean':
    case 'undefined':
      return `${value}`;
    default:
      if (value === null) return 'null';
      return isDate(value) ? moment(own.Date.prototype.getTime.call(value)) : undefined;
  }
}

const integer = (value) => (-LARGEST < value && value < LARGEST ? `${value}` : UNSTEADY);
const moment = (time) => new own.Date(time).toJSON()?.slice(0, -'.000Z'.length) ?? 'NaN';

function digest(text) {
  if (!text) return "''";
  const [, day, time] = MOMENT.exec(text) ?? [];
  if (day) return time ? `${day}T${time}` : day;
  // Eight bits tell texts apart, and are too few to work a secret out from.
  const low = crc32(Buffer.from(RANDOM[Symbol.replace](text, ''))) & 0xff;
  return `#${low.toString(16).padStart(2, '0')}`;
}

function crc32(bytes) {
  let sum = -1;
  for (let index = 0; index < bytes.length; index++) {
    sum ^= bytes[index];
    for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0xedb88320 : 0);
  }
  return ~sum;
}

function isReadable(value) {
  if (typeof value !== 'object' || value === null) return false;
  if (isProxy(value) || isModuleNamespaceObject(value) || types.isArrayBufferView(value))
    return false;
  if (types.isNativeError(value)) return true;
  return isArray(value) || isMap(value) || isSet(value) || isPlain(value) || isProjects(value);
}

function isPlain(value) {
  const prototype = getPrototypeOf(value);
  return prototype === PLAIN || prototype === null;
}

function isProjects(value) {
  const prototype = getPrototypeOf(value);
  if (!verdicts.has(prototype)) {
    const maker = !isProxy(prototype) && getOwnPropertyDescriptor(prototype, 'constructor')?.value;
    const text = typeof maker === 'function' && own.Function.prototype.toString.call(maker);
    verdicts.set(prototype, text && [...sources].some((source) => source.includes(text)));
  }
  return verdicts.get(prototype);
}

/** Pairs of a path's suffix and what is there. */
function parts(value) {
  if (!isReadable(value)) return [];
  if (isArray(value)) {
    const places = Array.from({ length: Math.min(value.length, MOST_ITEMS) }, (_, at) => at);
    return [['[]', value.length], ...places.flatMap((at) => field(value, at, `[${at}]`))];
  }
  if (isMap(value)) {
    const [size, entries] = contents(own.Map, value, MOST_FIELDS);
    return [['[]', size], ...entries.map(([key, item], at) => [suffixOf(key, at), item])];
  }
  if (isSet(value)) {
    const [size, entries] = contents(own.Set, value, MOST_ITEMS);
    return [['[]', size], ...entries.map(([item], at) => [`[${at}]`, item])];
  }
  const names = keys(value);
  const fields = [...names.slice(0, MOST_FIELDS)].flatMap((key, at) =>
    field(value, key, suffixOf(key, at)),
  );
  if (types.isNativeError(value)) return [['.error_type', className(value)], ...fields];
  return isPlain(value) ? [['[]', names.length], ...fields] : fields;
}

function className(value) {
  const prototype = getPrototypeOf(value);
  const maker = prototype && !isProxy(prototype) && field(prototype, 'constructor')[0]?.[1];
  return typeof maker === 'function' && !isProxy(maker) ? field(maker, 'name')[0]?.[1] : '';
}

/** Nothing for a getter or a hole. */
function field(holder, key, suffix) {
  const described = getOwnPropertyDescriptor(holder, key);
  return described && 'value' in described ? [[suffix, described.value]] : [];
}

function contents({ prototype }, value, most) {
  const entries = [];
  for (const entry of prototype.entries.call(value)) if (entries.push(entry) === most) break;
  return [getOwnPropertyDescriptor(prototype, 'size').get.call(value), entries];
}

/** A key that is not a plain name may be data, or differ between runs, so its place stands. */
const suffixOf = (key, at) => (typeof key === 'string' && NAME.test(key) ? `.${key}` : `[${at}]`);

module.exports = { leaves, learnSource, UNSTEADY };
