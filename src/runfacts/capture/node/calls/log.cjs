// The events of one `CallsSampled` record.
'use strict';

const coverage = require('../coverage.cjs');
const { projectPath, sourcePlace } = require('../project.cjs');
const { leaves, UNSTEADY } = require('./leaves.cjs');

const MOST_EVENTS = 800;

class Log {
  events = [];
  entries = 0;
  isCut = false;

  get isFull() {
    return this.events.length >= MOST_EVENTS;
  }

  /** Gives the call, for `left`. `site` is the call site of the project's that made it. */
  entered(sampler, site, values) {
    const given = sampler.shape.parameters.map((name, index) => {
      return { name, value: values[index], before: leaves(name, values[index]) };
    });
    const caller = site && [site.getFileName(), site.getLineNumber(), site.getColumnNumber()];
    this.events.push({ sampler, caller, found: given.flatMap((each) => each.before) });
    const holders = given.filter(({ value }) => typeof value === 'object');
    return { number: this.entries++, holders };
  }

  /** `result` is `{ value }`, or undefined when the value could not be had. */
  left({ number, holders }, result, name = 'return') {
    const found = result ? leaves(name, result.value) : [`return=${UNSTEADY}`];
    for (const { name, value, before } of holders) {
      found.push(...leaves(name, value).filter((leaf) => !before.includes(leaf)));
    }
    this.events.push({ number, found });
  }

  /** Functions are named as the last reading of coverage named them. */
  fields() {
    const places = new Map();
    const place = (label) => places.get(label) ?? places.set(label, places.size).get(label);
    const lines = this.events.map(({ sampler, caller, number, found }) => {
      if (!sampler) return [`<${number}`, ...found].join(' ');
      const called = place(coverage.label(sampler.url, sampler.shape));
      return [`>${called}`, caller ? place(lineOf(caller)) : '-', ...found].join(' ');
    });
    return { places: [...places.keys()], events: lines.join('\n'), cut: this.isCut };
  }
}

function lineOf(caller) {
  const { file, line } = sourcePlace(...caller);
  return `${projectPath(file) ?? file}:${line}`;
}

module.exports = { Log };
