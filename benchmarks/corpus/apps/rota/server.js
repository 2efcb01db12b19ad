import { Api } from './src/api.js';
import { loadConfig } from './src/config.js';
import { Notifier } from './src/notifier.js';
import { Planner } from './src/planner.js';
import { FileStore } from './src/store.js';

const config = loadConfig();
if (!config.token) throw new Error('ROTA_TOKEN is required');
const planner = new Planner(await FileStore.open(config.file), config);
new Api(planner, new Notifier(planner), config).createServer().listen(config.port, '127.0.0.1');
