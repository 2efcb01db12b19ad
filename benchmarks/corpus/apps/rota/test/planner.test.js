import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'node:test';
import { FileStore } from '../src/store.js';
import { FRI, MON, THU, TUE, WED, openSite } from '../support/site.js';

test('the last place goes to one person', async () => {
  const { planner, hire, plan } = openSite();
  const people = [await hire('A'), await hire('B')];
  const shift = await plan('late', MON);
  const results = await Promise.allSettled(people.map(({ id }) => planner.assign(shift.id, id)));
  assert.deepEqual(results.map(({ status }) => status), ['fulfilled', 'rejected']);
});

test('a refusal does not block later changes', async () => {
  const { hire, work } = openSite();
  await assert.rejects(work(await hire('A', { skills: [] }), 'late', MON));
  assert.equal((await work(await hire('B'), 'late', TUE)).openPlaces, 0);
});

test('filling shares the hours out', async () => {
  const { planner, hire, plan } = openSite();
  for (const letter of 'AB') await hire(letter);
  for (const day of [WED, MON, TUE]) await plan('late', day);
  await plan('night', FRI);
  await planner.fillWeek(MON);
  assert.deepEqual((await planner.summary(MON)).hours, { 'Sample A': 15, 'Sample B': 14.5 });
});

test('filling leaves places that nobody can take', async () => {
  const { planner, hire, plan } = openSite();
  await hire('A');
  await hire('B', { weeklyHours: 0 });
  await plan('early', MON);
  await plan('late', THU);
  await planner.fillWeek(MON);
  assert.equal((await planner.summary(MON)).open, 1);
});

test('leave releases the shifts in it', async () => {
  const { planner, hire, work } = openSite();
  const person = await hire('A');
  for (const day of [MON, TUE, WED, THU]) await work(person, 'early', day);
  await planner.bookLeave(person.id, { from: TUE, to: WED });
  assert.deepEqual((await planner.shiftsOf(person.id)).map(({ day }) => day), [MON, THU]);
});

test('nobody is assigned during leave', async () => {
  const { planner, hire, work } = openSite();
  const person = await hire('A');
  await planner.bookLeave(person.id, { from: MON, to: FRI });
  await assert.rejects(work(person, 'late', WED), /on leave/);
});

test('people hear of their own shifts', async () => {
  const { planner, notifier, hire, work } = openSite();
  const [person, other] = [await hire('A'), await hire('B')];
  await work(other, 'early', MON);
  await work(person, 'night', TUE);
  await planner.bookLeave(person.id, { from: MON, to: FRI });
  assert.deepEqual(notifier.noticesFor(person.id), [
    'You are on the night shift of 2030-06-04',
    'You are off the night shift of 2030-06-04',
  ]);
});

test('the rota survives a restart', async (t) => {
  const folder = await mkdtemp(join(tmpdir(), 'rota-'));
  t.after(() => rm(folder, { recursive: true }));
  const path = join(folder, 'rota.json');
  const { hire, work } = openSite(await FileStore.open(path));
  await work(await hire('A'), 'cover', MON);
  const { planner } = openSite(await FileStore.open(path));
  assert.deepEqual(await planner.summary(MON), { week: MON, open: 0, hours: { 'Sample A': 4 } });
});
