import { createServer } from 'node:http';
import { NotFound, RotaError, Unauthorised } from './errors.js';

async function readBody(request) {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  const text = Buffer.concat(chunks).toString();
  try {
    return text ? JSON.parse(text) : {};
  } catch {
    throw new RotaError('the body is not JSON');
  }
}

function send(response, status, body) {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify(body));
}

export class Api {
  constructor(planner, notifier, { token }) {
    this.token = token;
    this.routes = [];
    this.route('POST', '/people', 201, (body) => planner.addPerson(body));
    this.route('POST', '/people/:id/leave', 200, (body, id) => planner.bookLeave(id, body));
    this.route('GET', '/people/:id/notices', 200, (_, id) => notifier.noticesFor(id));
    this.route('POST', '/shifts', 201, (body) => planner.addShift(body));
    this.route('POST', '/shifts/:id/people', 200, (body, id) => planner.assign(id, body.personId));
    this.route('GET', '/weeks/:day', 200, (_, day) => planner.summary(day));
    this.route('POST', '/weeks/:day/fill', 200, (_, day) => planner.fillWeek(day));
  }

  route(method, path, status, action) {
    const pattern = new RegExp(`^${path.replace(/:\w+/g, '([^/]+)')}$`);
    this.routes.push({ method, pattern, status, action });
  }

  async dispatch(request) {
    if (request.headers.authorization !== `Bearer ${this.token}`) {
      throw new Unauthorised('a token is required');
    }
    const [path] = request.url.split('?');
    for (const { method, pattern, status, action } of this.routes) {
      const match = method === request.method && pattern.exec(path);
      if (match) return [status, await action(await readBody(request), ...match.slice(1))];
    }
    throw new NotFound('no such route');
  }

  async handle(request, response) {
    try {
      send(response, ...(await this.dispatch(request)));
    } catch (error) {
      if (error instanceof RotaError) return send(response, error.status, { error: error.message });
      console.error(error);
      send(response, 500, { error: 'internal error' });
    }
  }

  createServer() {
    return createServer((request, response) => this.handle(request, response));
  }
}
