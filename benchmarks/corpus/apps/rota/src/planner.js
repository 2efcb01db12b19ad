import { EventEmitter } from 'node:events';
import { Conflict, RotaError } from './errors.js';
import { Person, Shift } from './models.js';
import { Rules, hoursIn } from './rules.js';
import { mondayOf, parseDay } from './time.js';

/** Emits `assigned` and `released` with `{ person, shift }`, once the change is saved. */
export class Planner extends EventEmitter {
  #queue = Promise.resolve();

  constructor(store, config) {
    super();
    this.store = store;
    this.rules = new Rules(config);
    this.closedDays = config.closedDays;
  }

  /** Runs one change at a time, so that each sees the one before. */
  exclusively(change) {
    const result = this.#queue.then(change);
    this.#queue = result.catch(() => {});
    return result;
  }

  async addPerson({ name, skills, weeklyHours }) {
    const person = new Person({ name, skills, weeklyHours });
    await this.store.put('people', person);
    return person;
  }

  async addShift({ template, day, places }) {
    const shift = Shift.fromTemplate(template, day, places);
    if (this.closedDays.has(day)) throw new Conflict(`the site is closed on ${day}`);
    await this.store.put('shifts', shift);
    return shift;
  }

  async person(id) {
    return new Person(await this.store.get('people', id));
  }

  async shifts(matches) {
    const rows = await this.store.list('shifts', matches);
    return rows.map((row) => new Shift(row)).sort((a, b) => a.start - b.start);
  }

  shiftsOf(personId) {
    return this.shifts((shift) => shift.people.includes(personId));
  }

  shiftsInWeek(day) {
    const week = mondayOf(day);
    return this.shifts((shift) => shift.week === week);
  }

  async place(person, shift) {
    shift.people.push(person.id);
    await this.store.put('shifts', shift);
    this.emit('assigned', { person, shift });
  }

  assign(shiftId, personId) {
    return this.exclusively(async () => {
      const shift = new Shift(await this.store.get('shifts', shiftId));
      const person = await this.person(personId);
      const objection = this.rules.objection(person, shift, await this.shiftsOf(personId));
      if (objection) throw new Conflict(objection);
      await this.place(person, shift);
      return shift;
    });
  }

  bookLeave(personId, { from, to }) {
    return this.exclusively(async () => {
      if (parseDay(from) > parseDay(to)) throw new RotaError('leave ends before it starts');
      const person = await this.person(personId);
      person.leave.push({ from, to });
      await this.store.put('people', person);
      const lost = (await this.shiftsOf(personId)).filter((shift) => person.isAway(shift.day));
      for (const shift of lost) {
        shift.people = shift.people.filter((id) => id !== personId);
        await this.store.put('shifts', shift);
        this.emit('released', { person, shift });
      }
      return { released: lost.length };
    });
  }

  async bestCandidate(shift) {
    const candidates = [];
    for (const row of await this.store.list('people')) {
      const person = new Person(row);
      const held = await this.shiftsOf(person.id);
      if (this.rules.objection(person, shift, held)) continue;
      candidates.push({ person, hours: hoursIn(shift.week, held) });
    }
    candidates.sort((a, b) => a.hours - b.hours || a.person.name.localeCompare(b.person.name));
    return candidates[0]?.person;
  }

  fillWeek(day) {
    return this.exclusively(async () => {
      let filled = 0;
      for (const shift of await this.shiftsInWeek(day)) {
        while (shift.openPlaces > 0) {
          const person = await this.bestCandidate(shift);
          if (!person) break;
          await this.place(person, shift);
          filled += 1;
        }
      }
      return { filled };
    });
  }

  async summary(day) {
    const shifts = await this.shiftsInWeek(day);
    const hours = {};
    for (const shift of shifts) {
      for (const id of shift.people) {
        const { name } = await this.person(id);
        hours[name] = (hours[name] ?? 0) + shift.paidHours;
      }
    }
    const open = shifts.reduce((sum, shift) => sum + shift.openPlaces, 0);
    return { week: mondayOf(day), open, hours };
  }
}
