import { once } from 'node:events';
import { Api } from '../src/api.js';
import { loadConfig } from '../src/config.js';
import { Notifier } from '../src/notifier.js';
import { Planner } from '../src/planner.js';
import { MemoryStore } from '../src/store.js';

export const [MON, TUE, WED, THU, FRI, SAT, SUN, NEXT_MON] = [3, 4, 5, 6, 7, 8, 9, 10].map(
  (date) => `2030-06-${String(date).padStart(2, '0')}`,
);

export function openSite(store = new MemoryStore()) {
  const config = loadConfig();
  const planner = new Planner(store, config);
  const notifier = new Notifier(planner);
  const hire = (letter, fields) =>
    planner.addPerson({ name: `Sample ${letter}`, skills: ['floor', 'keys'], ...fields });
  const plan = (template, day) => planner.addShift({ template, day });
  const work = async (person, template, day) =>
    planner.assign((await plan(template, day)).id, person.id);
  return { config, planner, notifier, hire, plan, work };
}

export async function serveSite(t) {
  const site = openSite();
  const server = new Api(site.planner, site.notifier, site.config).createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  const call = async (method, path, body, token = site.config.token) => {
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: body && JSON.stringify(body),
    });
    return { status: response.status, body: await response.json() };
  };
  return { ...site, call };
}
