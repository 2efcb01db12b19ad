import { readFileSync } from 'node:fs';

export function readJsonFile(path) {
  return JSON.parse(readFileSync(path, 'utf8'));
}

export function loadConfig(env = process.env) {
  const site = env.ROTA_SITE_FILE ? readJsonFile(env.ROTA_SITE_FILE) : {};
  return {
    token: env.ROTA_TOKEN,
    restHours: Number(env.ROTA_REST_HOURS ?? 11),
    closedDays: new Set(site.closed ?? []),
    file: env.ROTA_FILE ?? 'rota.json',
    port: Number(env.PORT ?? 3000),
  };
}
