// Notes what the first few calls of each function were given and what they returned.
// The work is in calls/, which is loaded only by a process that runs tests.
'use strict';

const wariness = require('./calls/wariness.cjs');
const { enabled, guarded } = require('./options.cjs');

let sampling;

/** Calls are named by coverage, so they are sampled only where that is counted. */
const allow = guarded(() => {
  if (!enabled('calls') || !enabled('locals') || wariness.isBarredByFlags()) return;
  wariness.watch();
  sampling = require('./calls/sampling.cjs');
});

/** Says that a step has begun or ended, and whether any is now open. */
const decide = guarded((isInStep) => sampling?.decide(isInStep && !wariness.hasOwnInspector()));

module.exports = { allow, decide, take: () => sampling?.take() };
