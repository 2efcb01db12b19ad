// The steps that this process has open. Each has its own trace.
'use strict';

const calls = require('./calls.cjs');
const context = require('./context.cjs');
const coverage = require('./coverage.cjs');
const { guarded, variables } = require('./options.cjs');
const { Span, clip, endRequestsInFlight, newId, now, record } = require('./telemetry.cjs');

const environment = process.env;
const open = new Set();
const names = new Map();

class Step {
  /** `fields` are those of a step record. */
  constructor(name, parent, fields) {
    creditFunctions();
    Object.assign(this, { key: `s${newId(8)}`, parent, ended: false, printed: 0 });
    this.span = new Span(name, 'internal', undefined, { 'runfacts.step.type': fields.type });
    this.position = Object.assign(this.span.position, { step: this });
    record('step', this.position, {
      runner: 'node',
      ...fields,
      name,
      parent: parent?.key,
      start_unix_nano: this.span.start,
      process_id: process.pid,
    });
    open.add(this);
    exportPosition();
    calls.decide(true);
  }

  /** A later call revises the outcome. */
  end(outcome, detail) {
    const wasOpen = !this.ended;
    if (wasOpen) creditFunctions();
    Object.assign(this, { ended: true, outcome });
    open.delete(this);
    if (wasOpen) calls.decide(open.size > 0);
    exportPosition();
    this.span.end({ passed: 'ok', failed: 'error' }[outcome]);
    const said = detail ? clip(String(detail), 500) : undefined;
    record('step', undefined, { step: this.key, outcome, detail: said, end_unix_nano: now() });
  }
}

/** A repeated name gets a number. Tests that another test runs in a child process are part of it. */
function startTest(name, fields, parent = context.enclosingStep && { key: context.enclosingStep }) {
  if (!names.size) {
    process.on('exit', guarded(closeAtExit));
    process.on('SIGURG', guarded(answerTimeout));
  }
  const repeat = (names.get(name) ?? 0) + 1;
  names.set(name, repeat);
  return new Step(repeat > 1 ? `${name} #${repeat}` : name, parent, fields);
}

function closeAtExit(status) {
  for (const step of [...open].reverse()) {
    const exit = { event: 'exited', process_id: process.pid, exit_status: Number(status) };
    record('process', step.position, exit);
    step.end('failed', 'crashed');
  }
}

/** The recorder sends SIGURG just before it ends a command that has run out of time. */
function answerTimeout() {
  endRequestsInFlight('timed out with the command');
  creditFunctions();
}

function innermostSteps() {
  const parents = new Set([...open].map((step) => step.parent));
  return [...open].filter((step) => !parents.has(step));
}

/** V8 counts for the whole process, so tests that overlap can only share what ran meanwhile. */
function creditFunctions() {
  const ran = coverage.take();
  const sampled = calls.take();
  const steps = innermostSteps();
  const basis = steps.length > 1 ? 'time_window' : undefined;
  if (sampled) record('calls', steps.at(-1)?.position, { ...sampled, phase: 'call', basis });
  if (!ran?.functions.length) return;
  for (const step of steps) record('functions', step.position, { ...ran, phase: 'call', basis });
  if (!steps.length) record('functions', undefined, { ...ran, phase: 'collect' });
}

/** Lets a child process join the test that starts it, when only one test can have done so. */
function exportPosition() {
  const [step, ...others] = innermostSteps();
  const theirs = (variables.BAGGAGE ?? '').split(',').filter((m) => m && !m.includes('runfacts.'));
  const ours = [`runfacts.run=${variables.RUNFACTS_RUN}`, `runfacts.step=${step?.key}`];
  const exported = step &&
    !others.length && {
      TRACEPARENT: context.traceparent(step.position),
      BAGGAGE: [...theirs, ...ours, 'runfacts.in_test=1'].join(','),
    };
  for (const name of ['TRACEPARENT', 'BAGGAGE']) {
    const value = (exported || variables)[name];
    if (value === undefined) delete environment[name];
    else environment[name] = value;
  }
}

/** The running code's position or, failing that, that of the one step that is open meanwhile. */
function tie() {
  const position = context.current();
  if (position) return { position };
  const [step, ...others] = innermostSteps();
  if (step && !others.length) return { position: step.position, basis: 'time_window' };
  return { position: context.inherited };
}

module.exports = { startTest, tie, hasBegun: () => names.size > 0 };
