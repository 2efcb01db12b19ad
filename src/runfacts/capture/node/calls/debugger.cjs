// Our session with V8's debugger, and the two ways in which it hands over a value.
//
// It is never disabled, since that would also drop V8's counters of branches.
'use strict';

const inspector = require('node:inspector');
const { runInThisContext } = require('node:vm');
const { guarded } = require('../options.cjs');
const { charged, chargeSince, mark } = require('./allowance.cjs');
const { connectUnnoticed } = require('./wariness.cjs');

// Declared with `let`, so that all code can name it though the global object does not have it.
const HOOKS = '__runfacts_calls';
const HAND_OVER = `function () { 'use strict'; ${HOOKS}.held = this; }`;
const objectGroup = 'runfacts';
const session = new inspector.Session();
const { post: send } = inspector.Session.prototype;
const hooks = { held: undefined };
let pause;

/** A session in the same thread answers at once. Undefined if V8 refuses. */
function post(method, parameters) {
  let result;
  send.call(session, method, parameters, (_error, answer) => (result = answer));
  return result;
}

/** `conditions` become the methods of `HOOKS`. */
function start(conditions, onScript) {
  runInThisContext(`let ${HOOKS}; (hooks) => { ${HOOKS} = hooks; }`)(
    Object.assign(hooks, conditions),
  );
  connectUnnoticed(session);
  const noteScript = charged(({ params }) => onScript(params));
  session.on('Debugger.scriptParsed', noteScript);
  session.on('Debugger.paused', guarded(onPause));
  post('Debugger.enable', { maxScriptsCacheSize: 0 });
  // Conditions are still evaluated, but a `debugger` statement stays as idle as it was.
  post('Debugger.setSkipAllPauses', { skip: true });
}

/** V8 describes each error that it hands over. That would fix the text of its stack too early. */
function withholdStacks() {
  const before = Object.getOwnPropertyDescriptor(Error, 'prepareStackTrace');
  const refuse = () => {
    throw undefined;
  };
  Object.defineProperty(Error, 'prepareStackTrace', { value: refuse, configurable: true });
  return () => {
    if (before) Object.defineProperty(Error, 'prepareStackTrace', before);
    else delete Error.prepareStackTrace;
  };
}

/** For a condition at a return, which must then be true. The program goes on by itself. */
function pauseForValue(receive) {
  post('Debugger.setSkipAllPauses', { skip: false });
  pause = { receive, since: mark(), restore: withholdStacks() };
}

function endPause() {
  const ended = pause;
  pause = undefined;
  ended?.restore();
  if (ended) post('Debugger.setSkipAllPauses', { skip: true });
  return ended;
}

const readPause = charged(({ receive }, [{ returnValue }]) => {
  if (returnValue) receive(valueOf(returnValue));
});

function onPause({ params }) {
  const ended = endPause();
  if (!ended) return;
  chargeSince(ended.since);
  readPause(ended, params.callFrames);
}

/** `{ value }`, or undefined while the promise is pending. */
function resolution(promise) {
  const restore = withholdStacks();
  try {
    hooks.held = promise;
    const expression = `${HOOKS}.held`;
    const { objectId } = post('Runtime.evaluate', { expression, objectGroup }).result;
    const { internalProperties } = post('Runtime.getProperties', { objectId, ownProperties: true });
    const slot = (name) => internalProperties.find((each) => each.name === `[[${name}]]`).value;
    if (slot('PromiseState').value !== 'fulfilled') return undefined;
    return { value: valueOf(slot('PromiseResult')) };
  } finally {
    restore();
    hooks.held = undefined;
    post('Runtime.releaseObjectGroup', { objectGroup });
  }
}

function valueOf({ type, value, unserializableValue: text, objectId }) {
  if (text) return type === 'bigint' ? BigInt(text.slice(0, -1)) : Number(text);
  if (!objectId) return value;
  post('Runtime.callFunctionOn', { objectId, functionDeclaration: HAND_OVER, silent: true });
  const { held } = hooks;
  hooks.held = undefined;
  return held;
}

module.exports = { HOOKS, post, start, pauseForValue, endPause, resolution };
