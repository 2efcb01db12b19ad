// Bounds the time that sampling calls may take from the program. All times are in milliseconds.
'use strict';

const { appendFileSync, statSync } = require('node:fs');
const { guarded, variables } = require('../options.cjs');

const [FREE, FREE_TO_ONE, SHARE_OF_TIME, MOST_IN_A_STEP] = [3000, 1500, 0.03, 250];
// A runner may start a process for each file, so they share the free part, through a file's length.
const [POOL, EACH_BYTE] = [`${variables.RUNFACTS_CHANNEL}.calls`, 10];
// What V8 spends on calling us, which no clock of ours sees.
const EACH_CALL = 0.05;

// Taken now, because tests replace clocks.
const { cpuUsage } = process;
const nanoseconds = process.hrtime.bigint;
const elapsed = () => Number(nanoseconds()) / 1e6;
const began = elapsed();
const total = { elapsed: 0, processor: 0 };
let running;
let beforeStep = 0;
let [drawn, drawnByOthers] = [0, 0];

function mark() {
  const { user, system } = cpuUsage();
  return { elapsed: elapsed(), processor: (user + system) / 1e3 };
}

function chargeSince(then) {
  const now = mark();
  total.elapsed += now.elapsed - then.elapsed + EACH_CALL;
  total.processor += now.processor - then.processor + EACH_CALL;
}

/** One clock also counts other processes' turns, and the other counts other threads' work. */
const spent = () =>
  Math.min(total.elapsed, total.processor) + (running ? elapsed() - running.elapsed : 0);

/** Wraps a way into the sampler, which is then both guarded and paid for. */
function charged(action) {
  return guarded((...parameters) => {
    if (running) return action(...parameters);
    const since = (running = mark());
    try {
      return action(...parameters);
    } finally {
      running = undefined;
      chargeSince(since);
    }
  });
}

const overdraft = () => spent() - SHARE_OF_TIME * (elapsed() - began);
const left = () => Math.min(FREE_TO_ONE, FREE - drawnByOthers) - overdraft();

/** Where the pool cannot be written, as in a sandbox, the process has the free part to itself. */
function settlePool() {
  const bytes = Math.max(0, Math.floor((overdraft() - drawn) / EACH_BYTE));
  try {
    appendFileSync(POOL, Buffer.alloc(bytes));
    drawn += bytes * EACH_BYTE;
    drawnByOthers = statSync(POOL).size * EACH_BYTE - drawn;
  } catch {
    drawnByOthers = 0;
  }
}

/** A step that has begun may overdraw, but not by so much that its timeout would notice. */
const leftInStep = () => MOST_IN_A_STEP - (spent() - beforeStep);

function beginStep() {
  beforeStep = spent();
}

module.exports = { charged, mark, chargeSince, settlePool, left, leftInStep, beginStep };
