const KEPT_NOTICES = 50;

export class Notifier {
  #inboxes = new Map();

  constructor(planner) {
    planner.on('assigned', (event) => this.post('You are on', event));
    planner.on('released', (event) => this.post('You are off', event));
  }

  post(opening, { person, shift }) {
    const notice = `${opening} the ${shift.name} shift of ${shift.day}`;
    this.#inboxes.set(person.id, [...this.noticesFor(person.id), notice].slice(-KEPT_NOTICES));
  }

  noticesFor(personId) {
    return this.#inboxes.get(personId) ?? [];
  }
}
