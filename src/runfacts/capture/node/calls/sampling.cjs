// Keeps the project's functions armed while a step is sampled, and collects their calls.
'use strict';

const { promiseHooks } = require('node:v8');
const { callSites, filePath, projectPath } = require('../project.cjs');
const allowance = require('./allowance.cjs');
const { Lines } = require('./breakpoints.cjs');
const session = require('./debugger.cjs');
const { learnSource } = require('./leaves.cjs');
const { Log } = require('./log.cjs');
const { outline } = require('./outline.cjs');
const { Sampler } = require('./sampler.cjs');
const wariness = require('./wariness.cjs');

const TEST_FILE = /(^|\/)(tests?|__tests__)\/|\.(test|spec)\.[cm]?[jt]sx?$/;
const [DEEPEST_STACK, LONGEST_SOURCE] = [200, 200_000];
// Milliseconds to parse and arm a character of source.
const COST_OF_SOURCE = 0.0015;

const { charged } = allowance;
const samplers = [];
const unread = [];
const touched = new Set();
const idle = new Set();
const projectFiles = new Set();
const scene = { log: new Log(), awaited: new WeakMap(), departing: new Set(), stack };
let hasStarted = false;
let isOn = false;
let stopPromiseHooks;

/** `depth` is 0 when the stack is too deep to count. */
function stack() {
  const sites = callSites(stack, DEEPEST_STACK).filter((site) => !site.isAsync());
  const own = sites.findIndex((site) => projectFiles.has(site.getFileName()));
  if (own < 0 || sites.length >= DEEPEST_STACK) return { depth: 0 };
  const caller = sites.find((site, at) => at > own && projectFiles.has(site.getFileName()));
  return { depth: sites.length - own, caller };
}

/** What a breakpoint's condition calls. Only `true` pauses. */
const condition = (method) =>
  charged((id, ...values) => {
    const sampler = samplers[id];
    // Another condition at the same stop may have let it go.
    if (!sampler.ids) return false;
    touched.add(sampler);
    if (isOn && (allowance.leftInStep() < 0 || wariness.hasOwnInspector())) giveUp();
    if (isOn) return sampler[method](values) === true;
    sampler.disarm();
    return false;
  });

function giveUp() {
  scene.log.isCut = true;
  turn(false);
}

function onScript(script) {
  const { url, startLine, startColumn, length } = script;
  if (!projectPath(url)) return;
  projectFiles.add(url).add(filePath(url));
  if (startLine || startColumn || length > LONGEST_SOURCE) return;
  unread.push(script);
  if (isOn && !prepare(allowance.leftInStep)) giveUp();
}

const isTest = ({ url }) => TEST_FILE.test(projectPath(url));

function read(script) {
  const { scriptId, url, isModule } = script;
  const source = session.post('Debugger.getScriptSource', { scriptId })?.scriptSource ?? '';
  learnSource(source);
  wariness.learnSource(source);
  if (isTest(script)) return;
  const lines = new Lines(scriptId, source);
  for (const shape of outline(source, isModule)) {
    const sampler = new Sampler(samplers.length, url, shape, lines, scene);
    samplers.push(sampler);
    idle.add(sampler);
  }
}

/** Whether every function could be armed in the time `left`. What cannot fit is not begun. */
function prepare(left) {
  const hasTime = () => left() > 0;
  const size = unread.reduce((sum, script) => sum + (isTest(script) ? 0 : script.length), 0);
  if (left() <= size * COST_OF_SOURCE) return false;
  while (unread.length && hasTime()) read(unread.shift());
  for (const sampler of idle) {
    if (!hasTime()) break;
    sampler.arm();
    idle.delete(sampler);
  }
  return !unread.length && !idle.size;
}

/** One that has a parent comes from `then` or `await`. */
function onMade(promise, parent) {
  scene.made = parent ? undefined : promise;
  scene.settled = undefined;
}

function onSettled(promise) {
  scene.settled = promise;
  const call = scene.awaited.get(promise);
  if (call) settle(call);
}

const settle = charged((call) => call.sampler.settle(call));

function turn(on) {
  if (on === isOn) return;
  isOn = on;
  stopPromiseHooks?.();
  stopPromiseHooks = on ? promiseHooks.createHook({ init: onMade, settled: onSettled }) : undefined;
}

function start() {
  hasStarted = true;
  const names = ['enter', 'turn', 'leave', 'leaving'];
  session.start(Object.fromEntries(names.map((name) => [name, condition(name)])), onScript);
}

/** For a whole step, as a part of its calls would compare with nothing. */
const decide = charged((isWanted) => {
  allowance.settlePool();
  if (isWanted && !hasStarted && allowance.left() > 0) start();
  turn(isWanted && hasStarted && prepare(allowance.left));
  allowance.beginStep();
});

/** The fields of a record of the calls since the last time, if there were any. */
const take = charged(() => {
  session.endPause();
  for (const call of [...scene.departing].reverse()) call.sampler.close(call);
  for (const sampler of touched) {
    sampler.reset();
    if (!sampler.ids) idle.add(sampler);
  }
  touched.clear();
  const { log } = scene;
  Object.assign(scene, { log: new Log(), awaited: new WeakMap() });
  scene.made = scene.settled = undefined;
  return log.events.length ? log.fields() : undefined;
});

module.exports = { decide, take };
