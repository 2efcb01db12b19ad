// Asks V8 which of the project's functions and branches ran since it was last asked.
'use strict';

const calls = require('./calls.cjs');
const options = require('./options.cjs');
const { functionName, projectPath, sourceMap, sourceText } = require('./project.cjs');
const { panelStatus } = require('./telemetry.cjs');

const scripts = new Map();
let session;
let attempted = false;
let isFresh = false;

function obstacle() {
  if (!options.enabled('functions')) return 'the settings turn it off';
  if (!process.features.inspector) return 'this Node has no inspector';
  // V8 has one set of counters, and reading them resets them.
  const flags = [...process.execArgv, options.variables.NODE_OPTIONS].join(' ');
  const measured = options.variables.NODE_V8_COVERAGE || /-test-coverage(?!-)/.test(flags);
  return measured ? 'the command measures coverage itself' : undefined;
}

/** Branches are counted only in code that is compiled after this. */
function start() {
  if (attempted || obstacle()) return;
  attempted = true;
  const mayHaveSession = process.moduleLoadList?.includes('NativeModule inspector');
  session = new (require('node:inspector').Session)();
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  if (!mayHaveSession) calls.allow();
}

function reportStatus() {
  panelStatus('provenance', 'node_functions', session ? 'captured' : 'absent', obstacle());
}

/** Turns V8's offsets into the lines and names of the source. */
class Script {
  constructor(url) {
    this.url = url;
    this.map = sourceMap(url);
    const lengths = this.map?.lineLengths ?? lines(url).map((line) => line.length);
    let offset = 0;
    this.starts = lengths.map((length) => (offset += length + 1) - length - 1);
    this.functions = new Map();
    // The labels of the functions that ran, by their ends and then their starts.
    this.endings = new Map();
  }

  place(offset) {
    let [low, high] = [0, this.starts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      [low, high] = this.starts[middle] <= offset ? [middle, high] : [low, middle - 1];
    }
    const entry = this.map?.findEntry(low, offset - this.starts[low]);
    const source = this.map ? entry.originalSource : this.url;
    return { source, file: projectPath(source), line: (entry?.originalLine ?? low) + 1 };
  }

  describe(offset, name, isWholeScript) {
    const key = `${offset}:${name}:${isWholeScript}`;
    if (!this.functions.has(key)) {
      const { source, file, line } = this.place(offset);
      const qualified = file && (isWholeScript ? '<module>' : qualify(name, lines(source), line));
      this.functions.set(key, file && `${file}:${line}:${qualified}`);
    }
    return this.functions.get(key);
  }

  noteEnding({ startOffset, endOffset }, described) {
    if (!this.endings.has(endOffset)) this.endings.set(endOffset, new Map());
    this.endings.get(endOffset).set(startOffset, described);
  }
}

function scriptAt(url) {
  if (!scripts.has(url)) scripts.set(url, new Script(url));
  return scripts.get(url);
}

/** As readings name it. V8 and a parser agree on where a function ends, but not where it starts. */
function label(url, { name, start, body, end }) {
  const script = scriptAt(url);
  const seen = script.endings.get(end) ?? new Map();
  const nearest = Math.max(...[...seen.keys()].filter((offset) => offset < body));
  const described = seen.get(nearest) ?? script.describe(start, name, false);
  return described ?? `${projectPath(url)}:1:${name}`;
}

const split = new Map();

function lines(source) {
  if (!split.has(source)) split.set(source, sourceText(source).split('\n'));
  return split.get(source);
}

/** V8 leaves out a method's class, which is on the nearest line above that is indented less. */
function qualify(name, text, line) {
  const indent = (each) => each.search(/\S/);
  const depth = indent(text[line - 1] ?? '');
  let above = depth > 0 ? line - 2 : -1;
  while (above >= 0 && (indent(text[above]) < 0 || indent(text[above]) >= depth)) above -= 1;
  const owner = /^[^/*'"`]*\bclass\s+(?!extends\b)([\w$]+)/.exec(text[above] ?? '')?.[1];
  const plain = functionName(name.replace(/^[gs]et /, ''));
  if (!owner || plain === '<anonymous>') return plain;
  return `${owner}.${plain === owner ? 'constructor' : plain}`;
}

/** Undefined when V8 is not counting. */
function take() {
  if (isFresh) return undefined;
  let counted;
  session?.post('Profiler.takePreciseCoverage', (_error, answer) => (counted = answer?.result));
  if (!counted) return undefined;
  const [functions, blocks] = [new Set(), new Set()];
  for (const { url, functions: inScript } of counted.filter(({ url }) => projectPath(url))) {
    const script = scriptAt(url);
    for (const [index, { functionName: name, ranges }] of inScript.entries()) {
      const [whole, ...branches] = ranges;
      if (!whole.count || name.startsWith('<')) continue;
      const isWholeScript = index === 0 && !name && whole.startOffset === 0;
      const described = script.describe(whole.startOffset, name, isWholeScript);
      functions.add(described);
      if (!isWholeScript) script.noteEnding(whole, described);
      for (const offset of branchStarts(whole, branches)) {
        const { file, line } = script.place(offset);
        if (file) blocks.add(`${file}:${line}`);
      }
    }
  }
  functions.delete(undefined);
  return { functions: [...functions], blocks: [...blocks] };
}

/** A reading takes milliseconds, and right after another one it would show nothing. */
function withoutReading(action) {
  isFresh = true;
  try {
    return action();
  } finally {
    isFresh = false;
  }
}

/** V8 lists only ranges whose count differs from that around them, so resumption counts too. */
function branchStarts(whole, branches) {
  const ran = (offset) =>
    (branches.findLast((each) => each.startOffset <= offset && offset < each.endOffset) ?? whole)
      .count > 0;
  const edges = branches.flatMap((each) => [each.startOffset, each.endOffset]);
  return [whole.startOffset, ...edges].filter((edge) => edge < whole.endOffset - 1 && ran(edge));
}

module.exports = { start, take, label, withoutReading, reportStatus };
