// Notices what would let the program tell that a debugger is at work in it.
'use strict';

const { subscribe } = require('node:diagnostics_channel');
const { variables } = require('../options.cjs');

// These forbid what sampling does, or make Node warn when its parser is reached.
const FLAGS = /--(frozen-intrinsics|(experimental-)?permission|pending-deprecation)/;
// To describe an object that it hands over, V8 reads these, even through a proxy as its prototype.
const DESCRIBED =
  /\bget\s+(message|stack|splice)\s*\(|['"](message|stack|splice)['"],\s*\{[^}]*\bget\b/;
const SETS_PROTOTYPE = /setPrototypeOf|Object\.create\((?!null)|__proto__|\.prototype\s*=[^=]/;

let inspector;
let connect;
let hasSession = false;
let mayAsk = true;

/** Comes after coverage has connected, and before any of the program's code. */
function watch() {
  inspector = require('node:inspector');
  const { prototype } = inspector.Session;
  ({ connect } = prototype);
  Object.defineProperty(prototype, 'connect', {
    configurable: true,
    get() {
      hasSession = true;
      return connect;
    },
    set(value) {
      Object.defineProperty(this, 'connect', { value, writable: true, configurable: true });
    },
  });
  // A worker can open a session with this thread, and a pause would then wait for it.
  subscribe('worker_threads', ({ worker }) => {
    if (worker.constructor.name !== 'InternalWorker') mayAsk = false;
  });
}

function learnSource(source) {
  const inheritsTraps = source.includes('new Proxy') && SETS_PROTOTYPE.test(source);
  if (inheritsTraps || DESCRIBED.test(source)) mayAsk = false;
}

function isBarredByFlags() {
  const flags = [...process.execArgv, variables.NODE_OPTIONS].join(' ');
  return FLAGS.test(flags) || Boolean(variables.NODE_PENDING_DEPRECATION);
}

module.exports = {
  watch,
  connectUnnoticed: (session) => connect.call(session),
  learnSource,
  isBarredByFlags,
  hasOwnInspector: () => hasSession || Boolean(inspector.url()),
  mayAskForValues: () => mayAsk,
};
