import { randomUUID } from 'node:crypto';
import { readJsonFile } from './config.js';
import { RotaError } from './errors.js';
import { HOUR, atTime, mondayOf } from './time.js';

export const TEMPLATES = readJsonFile(new URL('../data/templates.json', import.meta.url));
const FULL_TIME_HOURS = 37.5;

export class Person {
  constructor({ id = randomUUID(), name, skills = [], weeklyHours, leave = [] }) {
    if (typeof name !== 'string' || !name.trim()) throw new RotaError('a name is required');
    this.id = id;
    this.name = name.trim();
    this.skills = skills.map((skill) => skill.toLowerCase());
    this.weeklyHours = weeklyHours ?? FULL_TIME_HOURS;
    this.leave = leave;
  }

  isAway(day) {
    return this.leave.some(({ from, to }) => from <= day && day <= to);
  }
}

export class Shift {
  constructor(fields) {
    Object.assign(this, fields);
  }

  static fromTemplate(name, day, places) {
    if (!Object.hasOwn(TEMPLATES, name)) throw new RotaError(`no template called ${name}`);
    const template = TEMPLATES[name];
    const start = atTime(day, template.start);
    return new Shift({
      id: randomUUID(),
      name,
      day,
      week: mondayOf(day),
      start,
      end: start + template.hours * HOUR,
      breakMinutes: template.breakMinutes,
      skill: template.skill,
      places: places ?? template.places,
      people: [],
    });
  }

  get paidHours() {
    return (this.end - this.start) / HOUR - this.breakMinutes / 60;
  }

  get openPlaces() {
    return this.places - this.people.length;
  }

  /** The hours between two shifts, in either order; negative if they overlap. */
  gapTo(other) {
    return Math.max(other.start - this.end, this.start - other.end) / HOUR;
  }
}
