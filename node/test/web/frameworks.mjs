// What is particular to Express or to Fastify.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import { describe, test } from 'node:test';

import fastify from 'fastify';
import { Semaphore } from 'rillgate';
import { rateLimit } from 'rillgate/express';
import { rateLimit as plugin } from 'rillgate/fastify';

import { eventually } from '../support/scene.mjs';
import { EXPRESSES, listen, still } from '../support/web.mjs';

const BY_ROUTE = () => ({ ...still(), key: 'route' });
const ok = (_, response) => void response.send('served');

/** Sends an upgrade, and returns its connection and the first line of the answer. */
async function upgrade(app) {
  const socket = app.connect();
  socket.write('GET /echo HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n');
  return [socket, String(await once(socket, 'data')).split('\r')[0]];
}

function echo(socket) {
  socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n');
  socket.pipe(socket);
}

/** Routes each upgrade through an app, as the WebSocket plugins of both frameworks do. */
function routeUpgrades(server, route) {
  server.on('upgrade', (request, socket) => {
    const response = new http.ServerResponse(request);
    response.assignSocket(socket);
    route(
      request,
      response.on('finish', () => socket.destroy()),
    );
  });
}

async function checkUpgrades(app, semaphore) {
  const [socket, line] = await upgrade(app);
  assert.equal(line, 'HTTP/1.1 101 Switching Protocols');
  socket.write('hello');
  assert.equal(String(await once(socket, 'data')), 'hello');
  assert.equal((await upgrade(app))[1], 'HTTP/1.1 503 Service Unavailable');
  socket.destroy();
  await eventually(() => semaphore.available() === 1);
}

for (const [name, express] of Object.entries(EXPRESSES)) {
  const serve = (t, app) => listen(t, http.createServer(app.set('env', 'test')));

  describe(name, () => {
    test("a route's key is its whole pattern in nested routers and apps", async (t) => {
      const limit = rateLimit('1/minute', BY_ROUTE());
      const users = express.Router().get('/:id', limit, ok).get('/', limit, ok);
      const api = express.Router().use('/:org/users', users).use('/staff', users);
      const app = express()
        .use('/:language', express.Router().get('/about', ok))
        .use('/api/v1.0', express.Router().use(api))
        .use('/other/:a', express())
        .use('/shop/:shop', express().use('/in', express().use('/users', users)));
      const client = await serve(t, app);
      for (const [pattern, ...paths] of [
        ['/api/v1.0/:org/users/:id', '/api/v1.0/a/users/1', '/API/v1.0/users/Users/2/'],
        ['/api/v1.0/:org/users', '/api/v1.0/a/users', '/api/v1.0/%62/users/'],
        ['/api/v1.0/staff/:id', '/api/v1.0/staff/1', '/api/v1.0/STAFF/2'],
        ['/shop/:shop/in/users/:id', '/shop/a/in/users/1', '/shop/b/in/users/2'],
      ]) {
        assert.deepEqual(await client.statuses(...paths), [200, 429], pattern);
        assert.equal(limit.limiter.peek(pattern).allowed, false, pattern);
      }
    });

    test('a mount that is a list or an expression is still one route', async (t) => {
      const users = express.Router().get('/:id', rateLimit('1/minute', BY_ROUTE()), ok);
      const app = express()
        .use(['/a/:x', '/b/:y'], users)
        .use(/^\/v\d+/, users);
      const client = await serve(t, app);
      const statuses = await client.statuses('/b/1/1', '/b/2/2', '/v1/1', '/v2/2');
      assert.deepEqual(statuses, [200, 429, 200, 429]);
    });

    test('a key of the route is an error where Express does not know one', async (t) => {
      const limit = rateLimit('9/minute', BY_ROUTE());
      const hidden = express.Router().get('/:id', limit, ok);
      const app = express()
        .use('/hidden/:x', (request, response, next) => hidden(request, response, next))
        .get('/passed', (_request, _response, next) => next())
        .use(limit, ok);
      const client = await serve(t, app);
      assert.match((await client.get('/')).body, /ConfigError: .* does not know yet/);
      assert.match((await client.get('/passed')).body, /ConfigError: .* does not know yet/);
      assert.match((await client.get('/hidden/1/2')).body, /ConfigError: .* out of sight/);
    });

    test('a path is the whole path, wherever the middleware is mounted', async (t) => {
      const limit = rateLimit('1/minute', { ...still(), exempt: '/api/health' });
      const client = await serve(t, express().use('/api', limit, ok));
      const statuses = await client.statuses('/api/a', '/api/health', '/api/api/health');
      assert.deepEqual(statuses, [200, 200, 429]);
    });

    test('an upgrade works, and holds its permit until it closes', async (t) => {
      const semaphore = new Semaphore(1);
      const app = express().use(rateLimit(semaphore), (request) => echo(request.socket));
      const client = await serve(t, app);
      routeUpgrades(client.server, app);
      await checkUpgrades(client, semaphore);
    });
  });
}

test("a router that keeps no path, as in Express 5's first releases, goes by its place", async (t) => {
  const express = EXPRESSES['Express 5'];
  const users = express.Router().get('/:id', rateLimit('1/minute', BY_ROUTE()), ok);
  const app = express().use('/a/:x', users).use('/b/:x', users);
  for (const layer of app.router.stack) delete layer.rawPath;
  const client = await listen(t, http.createServer(app));
  assert.deepEqual(await client.statuses('/a/1/1', '/A/2/2', '/b/1/1'), [200, 429, 200]);
});

describe('Fastify', () => {
  const statuses = async (app, ...urls) => {
    const all = [];
    for (const url of urls) all.push((await app.inject(url)).statusCode);
    return all;
  };

  test('the plugin knows each route in nested plugins, and limits a 404 by address', async () => {
    const limit = plugin('1/minute', BY_ROUTE());
    const users = async (app) => void app.get('/:id', ok);
    const app = fastify()
      .register(limit)
      .register(async (app) => void app.register(users, { prefix: '/users' }), { prefix: '/:org' })
      .register(users, { prefix: '/staff' });
    const urls = ['/a/users/1', '/b/users/2', '/staff/1', '/none', '/other'];
    assert.deepEqual(await statuses(app, ...urls), [200, 429, 200, 404, 429]);
    assert.equal(limit.limiter.peek('/:org/users/:id').allowed, false);
  });

  test('registered in a plugin, it limits only the routes of that one', async () => {
    const app = fastify().get('/free', ok);
    app.register(async (app) => void app.register(plugin('1/minute', still())).get('/a', ok));
    assert.deepEqual(await statuses(app, '/a', '/a', '/free'), [200, 429, 200]);
  });

  test('as a preHandler, the hook sees the body', async () => {
    const { hook } = plugin('1/minute', { ...still(), key: ({ body }) => body.user });
    const app = fastify().post('/', { preHandler: hook }, ok);
    const posts = ['a', 'b', 'a'].map((user) => ({ method: 'POST', url: '/', body: { user } }));
    assert.deepEqual(await statuses(app, ...posts), [200, 200, 429]);
  });

  test('an injected request gives its permit back', async () => {
    const app = fastify()
      .register(plugin(new Semaphore(1)))
      .get('/', ok);
    assert.deepEqual(await statuses(app, '/', '/'), [200, 200]);
  });

  test('the plugin is no hook, and takes no options from register', async () => {
    const limit = plugin('1/minute', still());
    const { body } = await fastify().get('/', { onRequest: limit }, ok).inject('/');
    assert.match(body, /write { onRequest: limit.hook }/);
    await assert.rejects(fastify().register(limit, { key: 'path' }).ready(), /takes no options/);
  });

  test('an upgrade works, and holds its permit until it closes', async (t) => {
    const semaphore = new Semaphore(1);
    const app = fastify().register(plugin(semaphore));
    await app.get('/echo', (request, reply) => echo(reply.hijack().request.socket)).ready();
    routeUpgrades(app.server, app.routing);
    await checkUpgrades(await listen(t, app.server), semaphore);
  });

  test('over HTTP/2, a permit comes back when its stream ends or is cancelled', async (t) => {
    const semaphore = new Semaphore(1);
    const app = fastify({ http2: true }).register(plugin(semaphore, { key: 'address' }));
    app.get('/', ok).get('/slow', () => new Promise(() => {}));
    const session = http2.connect(await app.listen({ host: '127.0.0.1', port: 0 }));
    t.after(() => (session.destroy(), app.close()));
    const status = async () => (await once(session.request().resume(), 'response'))[0][':status'];
    const hasFree = (count) => eventually(() => semaphore.available('127.0.0.1') === count);
    const slow = session.request({ ':path': '/slow' });
    await hasFree(0);
    assert.equal(await status(), 503);
    slow.close(http2.constants.NGHTTP2_CANCEL);
    await hasFree(1);
    assert.equal(await status(), 200);
    await hasFree(1);
  });
});
