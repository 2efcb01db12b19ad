import { RotaError } from './errors.js';

export const HOUR = 60 * 60 * 1000;
export const DAY = 24 * HOUR;

export function dayOf(instant) {
  return new Date(instant).toISOString().slice(0, 10);
}

export function parseDay(day) {
  const instant = Date.parse(`${day}T00:00:00Z`);
  if (Number.isNaN(instant) || dayOf(instant) !== day) throw new RotaError(`bad day: ${day}`);
  return instant;
}

export function mondayOf(day) {
  const instant = parseDay(day);
  const sinceMonday = (new Date(instant).getUTCDay() + 6) % 7;
  return dayOf(instant - sinceMonday * DAY);
}

export function atTime(day, clock) {
  const [hours, minutes] = clock.split(':').map(Number);
  return parseDay(day) + (hours + minutes / 60) * HOUR;
}
