import assert from 'node:assert/strict';
import test from 'node:test';
import { FRI, MON, NEXT_MON, SAT, SUN, THU, TUE, WED, openSite } from '../support/site.js';

test('a shift needs its skill', async () => {
  const { hire, work } = openSite();
  const person = await hire('A', { skills: ['Floor'] });
  await work(person, 'early', MON);
  await assert.rejects(work(person, 'night', WED), /needs the skill keys/);
});

test('an early cannot follow a late', async () => {
  const { hire, work } = openSite();
  const person = await hire('A');
  await work(person, 'late', SUN);
  await assert.rejects(work(person, 'early', NEXT_MON), /too little rest/);
});

test('the minimum rest is enough', async () => {
  const { hire, work } = openSite();
  const person = await hire('A');
  await work(person, 'cover', TUE);
  assert.deepEqual((await work(person, 'late', MON)).people, [person.id]);
});

test('a full-time week is five shifts', async () => {
  const { hire, work } = openSite();
  const person = await hire('A');
  for (const day of [MON, TUE, WED, THU, FRI]) await work(person, 'early', day);
  await assert.rejects(work(person, 'early', SAT), /over the weekly hours/);
});

test('hours start again on Monday', async () => {
  const { hire, work } = openSite();
  const person = await hire('A', { weeklyHours: 8 });
  await work(person, 'early', SUN);
  assert.equal((await work(person, 'early', NEXT_MON)).openPlaces, 1);
});

test('nothing is planned on a closed day', async () => {
  await assert.rejects(openSite().plan('early', '2030-12-25'), /closed/);
});
