export function hoursIn(week, shifts) {
  return shifts
    .filter((shift) => shift.week === week)
    .reduce((sum, shift) => sum + shift.paidHours, 0);
}

export class Rules {
  constructor({ restHours }) {
    this.restHours = restHours;
  }

  /** Why a person who holds some shifts cannot take another, or null if they can. */
  objection(person, shift, held) {
    if (shift.people.includes(person.id)) return 'already on the shift';
    if (shift.openPlaces <= 0) return 'the shift is full';
    if (!person.skills.includes(shift.skill)) return `needs the skill ${shift.skill}`;
    if (person.isAway(shift.day)) return 'on leave';
    if (!this.isRested(shift, held)) return 'too little rest';
    if (!this.hasHoursFor(person, shift, held)) return 'over the weekly hours';
    return null;
  }

  isRested(shift, held) {
    return held.every((other) => shift.gapTo(other) >= this.restHours);
  }

  hasHoursFor(person, shift, held) {
    return hoursIn(shift.week, held) + shift.paidHours <= person.weeklyHours;
  }
}
