// Apps of each framework on loopback, and a client for them.

import { once } from 'node:events';
import http from 'node:http';
import { connect } from 'node:net';
import { describe } from 'node:test';

import express5 from 'express';
import express4 from 'express4';
import fastify from 'fastify';
import { ManualClock } from 'rillgate';
import * as forExpress from 'rillgate/express';
import * as forFastify from 'rillgate/fastify';

import { begin, get } from './client.mjs';

export const EXPRESSES = { 'Express 4': express4, 'Express 5': express5 };

/** A store of the limiter's own, in which no time passes. */
export const still = () => ({ store: 'memory', clock: new ManualClock() });

/**
 * Listens, and returns a client. The header `peer` is test data, which stands in for the address of
 * the connection.
 */
export async function listen(t, server, path) {
  server.prependListener('request', ({ socket, headers }) => {
    if (headers.peer) Object.defineProperty(socket, 'remoteAddress', { value: headers.peer });
  });
  await once(server.listen(path ?? { port: 0, host: '127.0.0.1' }), 'listening');
  t.after(() => server.close().closeAllConnections());
  const place = path ? { socketPath: path } : { host: '127.0.0.1', port: server.address().port };
  return {
    server,
    get: (path = '/', headers) => get(place, path, headers),
    begin: (path = '/', headers) => begin(place, path, headers),
    connect: () => connect(place).on('error', () => {}),
    /** The status of each request in turn, which is a path, its headers, or a list of both. */
    async statuses(...requests) {
      const statuses = [];
      for (const it of requests) {
        const args = Array.isArray(it) ? it : typeof it === 'string' ? [it] : ['/', it];
        statuses.push((await get(place, ...args)).status);
      }
      return statuses;
    },
  };
}

/** What every app answers unless it is told otherwise: the status in the header `status`, or 200. */
const obey = (request) => Number(request.headers.status ?? 200);
const explain = (error) => `${error.name}: ${error.message}`;

// An app has `limits` on all of it, and `routes` with limits of their own. Its `handle` returns a status
// or a stream, `before` runs ahead of every limit, and an error's text is the body of a 500.

const expressApp =
  (express) =>
  (t, { limits, routes, handle, before, trustProxy, socket }) => {
    const app = express().set('trust proxy', trustProxy).set('env', 'test');
    const handler = async (request, response, next) => {
      try {
        const result = await handle(request);
        if (typeof result === 'number') response.status(result).send('served');
        else result.on('error', next).pipe(response);
      } catch (error) {
        next(error);
      }
    };
    if (before) app.use((request, _, next) => void before(request).then(() => next()));
    for (const limit of limits) app.use(limit);
    for (const [path, own] of Object.entries(routes)) app.get(path, own, handler);
    app.use(handler);
    app.use((error, _, response, next) =>
      response.headersSent ? next(error) : response.status(500).send(explain(error)),
    );
    return listen(t, http.createServer(app), socket);
  };

async function fastifyApp(t, { limits, routes, handle, before, trustProxy, socket }) {
  const app = fastify({ trustProxy });
  const handler = async (request, reply) => {
    const result = await handle(request);
    return typeof result === 'number' ? reply.code(result).send('served') : reply.send(result);
  };
  app.setErrorHandler((error, _, reply) => reply.code(500).send(explain(error)));
  if (before) app.addHook('onRequest', (request) => before(request));
  for (const limit of limits) app.register(limit);
  for (const [path, own] of Object.entries(routes)) {
    app.get(path, { onRequest: own.map((limit) => limit.hook) }, handler);
  }
  await app.get('/*', handler).ready();
  return listen(t, app.server, socket);
}

const FRAMEWORKS = [
  ['Express 4', forExpress, expressApp(express4)],
  ['Express 5', forExpress, expressApp(express5)],
  ['Fastify', forFastify, fastifyApp],
];

/** Declares some tests for each framework, given its `rateLimit` and a way to `serve` an app. */
export function inEachFramework(declare) {
  for (const [name, { rateLimit }, open] of FRAMEWORKS) {
    const serve = (t, limits, app) =>
      open(t, { limits: [limits].flat(), routes: {}, handle: obey, trustProxy: false, ...app });
    describe(name, () => declare(rateLimit, serve));
  }
}

/** The warnings that are emitted during a test, which are kept off the terminal. */
export function warnings(t) {
  const { mock } = t.mock.method(process, 'emitWarning', () => {});
  return () => mock.calls.map((call) => call.arguments[1]?.code);
}
