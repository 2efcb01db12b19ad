// Follows the first calls of one function, from their entries to their returns.
'use strict';

const { isPromise } = require('node:util').types;
const breakpoints = require('./breakpoints.cjs');
const { pauseForValue, resolution } = require('./debugger.cjs');
const { mayAskForValues } = require('./wariness.cjs');

const CALLS_OF_EACH = 8;
// V8 does not optimize a function that has breakpoints. So one is let go after this many turns of
// its loops and unsampled calls, even if a sampled call is still open.
const PATIENCE = 100;

/**
 * `scene` is what all samplers share: the `log`, the `stack()`, the promises last `made` and
 * `settled`, the calls `awaited` by promise, and those `departing` with a value that is not seen.
 */
class Sampler {
  constructor(id, url, shape, lines, scene) {
    Object.assign(this, { url, shape, lines, scene });
    this.conditions = breakpoints.plan(id, shape, lines);
    this.reset();
  }

  reset() {
    Object.assign(this, { count: 0, waited: 0, open: [], parting: undefined });
  }

  arm() {
    this.ids ??= breakpoints.set(this.conditions, this.lines);
  }

  disarm() {
    breakpoints.remove(this.ids ?? []);
    this.ids = undefined;
  }

  enter(values) {
    const { scene, shape } = this;
    const { depth, caller } = scene.stack();
    if (shape.entry.repeats && this.isUnderWay(depth)) return this.turn();
    this.unwind(depth);
    if (scene.log.isFull) scene.log.isCut = true;
    if (++this.count > CALLS_OF_EACH || scene.log.isFull || !depth)
      return this.open.length ? this.turn() : this.disarm();
    const call = Object.assign(scene.log.entered(this, caller, values), { sampler: this, depth });
    if (shape.isGenerator) return undefined;
    this.open.push(call);
    // An async function makes its promise just before its first statement.
    if (shape.isAsync && scene.made) scene.awaited.set((call.promise = scene.made), call);
    return undefined;
  }

  /** A function that begins with a loop passes its entry at each turn. */
  isUnderWay(depth) {
    if (this.shape.isAsync) return this.open.length > 0 || !this.scene.made;
    return this.open.some((call) => call.depth === depth);
  }

  turn() {
    if (++this.waited < PATIENCE) return;
    if (!this.shape.isAsync) this.running();
    for (const call of [...this.open].reverse()) this.close(call);
    this.disarm();
  }

  /** At a return. `known` holds the value if the condition could give it. True asks for a pause. */
  leave(known) {
    const { scene, shape } = this;
    const call = shape.isAsync ? scene.awaited.get(scene.settled) : this.running();
    if (call?.sampler !== this) {
      if (shape.isAsync) this.leaveUnsettled();
    } else if (shape.isConstructor) this.close(call, { value: known[0] }, 'this');
    else if (known.length) this.close(call, this.resultOf(known));
    else if (!mayAskForValues()) this.close(call);
    else if (shape.isAsync) this.close(call, resolution(call.promise));
    else {
      pauseForValue((value) => this.close(call, { value }));
      return true;
    }
    return false;
  }

  /** An async function that returns a promise settles nothing yet, so the call is guessed. */
  leaveUnsettled() {
    if (this.count > CALLS_OF_EACH || !this.open.length) return;
    const { depth } = this.scene.stack();
    this.close(this.open.findLast((call) => call.depth === depth) ?? this.open[0]);
  }

  /** At the start of a `return` whose end V8 does not stop at. */
  leaving(known) {
    if (this.shape.isAsync) {
      this.parting = { result: this.resultOf(known) };
      return;
    }
    const call = this.running();
    if (call && known.length) this.close(call, this.resultOf(known));
    else if (call) this.scene.departing.add(call);
  }

  /** The call's promise is being resolved or rejected. Any stop at its return comes next. */
  settle(call) {
    if (this.parting) this.close(call, this.parting.result);
    this.parting = undefined;
    this.open = this.open.filter((each) => each !== call);
  }

  resultOf(known) {
    const isPending = this.shape.isAsync && isPromise(known[0]);
    return known.length && !isPending ? { value: known[0] } : undefined;
  }

  /** The sampled call whose frame is on top of the stack, if there is one. */
  running() {
    const { depth } = this.scene.stack();
    if (depth) this.unwind(depth + 1);
    return this.open.find((call) => call.depth === depth);
  }

  /** Calls at this depth or deeper are over. Those that were not seen to return have thrown. */
  unwind(depth) {
    if (!depth) return;
    for (const call of [...this.scene.departing].reverse()) {
      if (call.depth >= depth) call.sampler.close(call);
    }
    if (!this.shape.isAsync) this.open = this.open.filter((call) => call.depth < depth);
  }

  close(call, result, name) {
    this.open = this.open.filter((each) => each !== call);
    this.scene.departing.delete(call);
    this.scene.awaited.delete(call.promise);
    this.scene.log.left(call, result, name);
  }
}

module.exports = { Sampler };
