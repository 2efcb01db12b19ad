import assert from 'node:assert/strict';
import test from 'node:test';
import { MON, SUN, TUE, serveSite } from '../support/site.js';

test('a wrong token is refused', async (t) => {
  const { call } = await serveSite(t);
  assert.equal((await call('GET', `/weeks/${MON}`, undefined, 'stale')).status, 401);
});

test('a person is added and assigned', async (t) => {
  const { call } = await serveSite(t);
  const person = await call('POST', '/people', { name: 'Sample A', skills: ['floor'] });
  const shift = await call('POST', '/shifts', { template: 'late', day: TUE });
  await call('POST', `/shifts/${shift.body.id}/people`, { personId: person.body.id });
  const notices = await call('GET', `/people/${person.body.id}/notices`);
  assert.deepEqual(notices.body, [`You are on the late shift of ${TUE}`]);
});

test('a broken rule is a conflict', async (t) => {
  const { call, hire, plan } = await serveSite(t);
  const [person, shift] = [await hire('A', { skills: [] }), await plan('late', MON)];
  const answer = await call('POST', `/shifts/${shift.id}/people`, { personId: person.id });
  assert.equal(answer.status, 409);
});

test('an unknown shift is not found', async (t) => {
  const { call, hire } = await serveSite(t);
  const answer = await call('POST', '/shifts/none/people', { personId: (await hire('A')).id });
  assert.equal(answer.status, 404);
});

test('an impossible day is a bad request', async (t) => {
  const { call } = await serveSite(t);
  assert.equal((await call('POST', '/shifts', { template: 'late', day: '2030-02-30' })).status, 400);
});

test('a week is filled and summarised', async (t) => {
  const { call, hire, plan } = await serveSite(t);
  for (const letter of 'AB') await hire(letter);
  await plan('early', TUE);
  await plan('cover', SUN);
  assert.deepEqual((await call('POST', `/weeks/${TUE}/fill`)).body, { filled: 3 });
  assert.deepEqual((await call('GET', `/weeks/${TUE}`)).body, {
    week: MON,
    open: 0,
    hours: { 'Sample A': 11.5, 'Sample B': 7.5 },
  });
});
