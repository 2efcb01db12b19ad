// Turns a function's outline into breakpoints, whose conditions call the sampler.
'use strict';

const { HOOKS, post } = require('./debugger.cjs');

/** Converts between offsets and the lines and columns of V8's locations. */
class Lines {
  constructor(scriptId, source) {
    this.scriptId = scriptId;
    const ends = [...source.matchAll(/\r\n|[\n\r\u2028\u2029]/g)];
    this.starts = [0, ...ends.map((end) => end.index + end[0].length)];
  }

  offset({ lineNumber, columnNumber }) {
    return this.starts[lineNumber] + columnNumber;
  }

  location(offset) {
    const lineNumber = this.starts.findLastIndex((start) => start <= offset);
    return { scriptId: this.scriptId, lineNumber, columnNumber: offset - this.starts[lineNumber] };
  }
}

/** The conditions by offset. None if the function has no place at which to see it begin. */
function plan(id, shape, lines) {
  const start = lines.location(shape.body);
  const found = post('Debugger.getPossibleBreakpoints', { start, restrictToFunction: true });
  const stops = (found?.locations ?? [])
    .map((each) => ({ at: lines.offset(each), isReturn: each.type === 'return' }))
    // V8 would move a breakpoint there into the inner function.
    .filter(({ at }) => !shape.inner.some(({ start, end }) => start <= at && at < end))
    .filter(({ at }) => shape.body <= at && at <= shape.end);
  const from = (offset) => stops.find(({ at }) => at >= offset)?.at;
  const conditions = new Map();
  const add = (at, hook, ...values) => {
    const call = `${HOOKS}.${hook}(${[id, ...values.filter(Boolean)].join(',')})`;
    if (at !== undefined) conditions.set(at, [...(conditions.get(at) ?? []), call]);
  };

  const entry = from(shape.entry.at);
  if (entry === undefined || (shape.isGenerator && shape.entry.repeats)) return conditions;
  add(entry, 'enter', ...shape.parameters);
  for (const loop of shape.loops) add(from(loop), 'turn');
  if (shape.isGenerator) return conditions;
  // V8 has no stop after the value of these is worked out.
  for (const { start, isBuried, value } of shape.returns) {
    if (isBuried) add(from(start), 'leaving', value);
  }
  for (const at of new Set(stops.filter((each) => each.isReturn).map((each) => each.at))) {
    add(at, 'leave', shape.isConstructor ? 'this' : valueAt(at, shape));
  }
  return conditions;
}

/** V8 stops at the end of a `return` statement, and at the function's own end. */
function valueAt(offset, { returns, end, lastValue }) {
  const statement = returns.find((each) => each.start <= offset && offset <= each.end);
  if (!statement) return lastValue;
  return offset < end - 1 ? statement.value : undefined;
}

/** Gives the ids of the breakpoints. */
function set(conditions, lines) {
  return [...conditions].flatMap(([at, calls]) => {
    const location = lines.location(at);
    const made = post('Debugger.setBreakpoint', { location, condition: calls.join(',') });
    if (made && lines.offset(made.actualLocation) === at) return [made.breakpointId];
    if (made) remove([made.breakpointId]);
    return [];
  });
}

function remove(ids) {
  for (const breakpointId of ids) post('Debugger.removeBreakpoint', { breakpointId });
}

module.exports = { Lines, plan, set, remove };
