// Bounds the time that sampling calls may take from the program.
'use strict';

const { guarded } = require('../options.cjs');

// In milliseconds. A step that has begun may overdraw, since a part of its calls is of little use.
const [FREE, SHARE_OF_TIME, OVERDRAFT] = [1250, 0.03, 250];
// What V8 spends on calling us, which no clock of ours sees.
const EACH_CALL = 0.05;

// Taken now, because tests replace clocks.
const nanoseconds = process.hrtime.bigint;
const clock = () => Number(nanoseconds()) / 1e6;
const began = clock();
let spent = 0;
let busySince;

function left() {
  const now = clock();
  return FREE + SHARE_OF_TIME * (now - began) - spent - (now - (busySince ?? now));
}

/** Wraps a way into the sampler, which is then both guarded and paid for. */
function charged(action) {
  return guarded((...parameters) => {
    if (busySince !== undefined) return action(...parameters);
    busySince = clock();
    try {
      return action(...parameters);
    } finally {
      spent += clock() - busySince + EACH_CALL;
      busySince = undefined;
    }
  });
}

function chargeSince(time) {
  spent += clock() - time;
}

module.exports = { charged, chargeSince, clock, left, isOverdrawn: () => left() < -OVERDRAFT };
