// Tells the project's code from its libraries', and finds the project's code on the stack.
'use strict';

const { readFileSync } = require('node:fs');
const { findSourceMap } = require('node:module');
const { isAbsolute, relative, resolve, sep } = require('node:path');
const { fileURLToPath } = require('node:url');
const options = require('./options.cjs');
const { rewrittenMap } = require('./rewriting.cjs');

const STACK_DEPTH = 30;
const paths = new Map();
const texts = new Map();

const filePath = (name) => (name.startsWith('file:') ? fileURLToPath(name) : name);

function within(folder, path) {
  return `${path}${sep}`.startsWith(`${resolve(options.root, folder)}${sep}`);
}

function classify(path) {
  if (!isAbsolute(path) || within(__dirname, path)) return undefined;
  if (options.exclude.some((folder) => within(folder, path))) return undefined;
  const name = relative(options.root, path);
  const foreign = name.split(sep).some((part) => /^(\.\.|node_modules|site-packages)$/.test(part));
  if (foreign && !options.include.some((folder) => within(folder, path))) return undefined;
  return within('.', path) ? name : path;
}

/** The file's name as evidence gives it, or undefined if it is a library's. */
function projectPath(name) {
  if (!name) return undefined;
  if (!paths.has(name)) paths.set(name, classify(filePath(name)));
  return paths.get(name);
}

/** Empty when the file cannot be read. */
function readText(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

function sourceText(name) {
  if (!texts.has(name)) texts.set(name, readText(filePath(name)));
  return texts.get(name);
}

/** V8 names a function after whatever it was called on or assigned to. */
function functionName(name) {
  const plain = (name ?? '')
    .replace(/^async | \[as .*\]$/g, '')
    .replace(/^new (.*)/, '$1.constructor')
    .replace(/^(Object|Module|Function|Timeout|Server|TestContext|SuiteContext)\./, '')
    .replace(/^(module\.)?exports\./, '');
  return plain === '' || plain.endsWith('<anonymous>') ? '<anonymous>' : plain;
}

/** The call sites above `boundary`, a function that is on the stack. */
function callSites(boundary, depth) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_error, sites) => sites;
    Error.stackTraceLimit = depth;
    const holder = {};
    Error.captureStackTrace(holder, boundary);
    return Array.isArray(holder.stack) ? holder.stack : [];
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Undefined unless the file was compiled from another, and its source map is known. */
const sourceMap = (name) =>
  findSourceMap(name) ?? findSourceMap(filePath(name)) ?? rewrittenMap(filePath(name));

function sourcePlace(name, line, column) {
  const entry = sourceMap(name)?.findEntry(line - 1, column - 1);
  if (!entry?.originalSource) return { file: name, line, column };
  return { file: filePath(entry.originalSource), line: entry.originalLine + 1 };
}

/** The innermost frame of the project's code among the callers of `boundary`. */
function caller(boundary, depth = STACK_DEPTH) {
  const site = callSites(boundary, depth).find((each) => projectPath(each.getFileName()));
  if (!site) return undefined;
  const place = sourcePlace(site.getFileName(), site.getLineNumber(), site.getColumnNumber());
  return {
    file: projectPath(place.file) ?? place.file,
    line: place.line,
    column: place.column,
    function: functionName(/^(.*?) \(/.exec(String(site))?.[1]),
    in_project: true,
  };
}

/** A reporter prints while a step is open, but what it says is not the test's. */
const isCalledByRunner = (boundary) =>
  /\/node_modules\/mocha\//.test(callSites(boundary, 1)[0]?.getFileName());

function codeAttributes(frame) {
  return {
    'code.function.name': frame?.function,
    'code.file.path': frame?.file,
    'code.line.number': frame?.line,
    'code.column.number': frame?.column,
  };
}

module.exports = {
  projectPath,
  filePath,
  sourceText,
  sourceMap,
  sourcePlace,
  functionName,
  callSites,
  caller,
  isCalledByRunner,
  codeAttributes,
};
