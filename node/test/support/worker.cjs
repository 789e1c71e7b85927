// A worker of a cluster, which serves one kind of limit on a loopback port that all of them share.

const http = require('node:http');

const { STORE: store, RATE: rate, KIND: kind } = process.env;

/** Once it has admitted a request with the header `hold`, it listens no more, and never ends that one. */
function admit(request, response) {
  if (!request.headers.hold) return void response.send('served');
  request.socket.server.close();
  (response.raw ?? response).flushHeaders();
}

function withExpress(limit) {
  const app = require('express')().use(limit, admit);
  return http.createServer(app);
}

const SERVERS = {
  Express: () => withExpress(require('rillgate/express').rateLimit(rate, { store, name: 'api' })),
  async Fastify() {
    const limit = require('rillgate/fastify').rateLimit(rate, { store, name: 'api' });
    return (await require('fastify')().register(limit).get('/', admit).ready()).server;
  },
  'express-rate-limit'() {
    const shared = new (require('rillgate/express').Store)({ store, name: 'api' });
    const options = { windowMs: 3_600_000, limit: parseInt(rate), store: shared };
    return withExpress(require('express-rate-limit').rateLimit(options));
  },
};

void Promise.resolve(SERVERS[kind]()).then((server) => {
  server.prependListener('request', (_, response) => response.setHeader('worker', process.pid));
  server.listen(0, '127.0.0.1');
});
