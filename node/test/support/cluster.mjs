// Four workers each print how many of 3,000 tries they got. The primary never loads the package.

import cluster from 'node:cluster';

if (cluster.isPrimary) {
  for (let count = 0; count < 4; count++) cluster.fork();
} else {
  const { Limiter } = await import('rillgate');
  const limiter = new Limiter('5000/day', { store: process.argv[2], name: 'api' });
  let admitted = 0;
  for (let tries = 0; tries < 3000; tries++) if (limiter.tryAcquire('user')) admitted++;
  console.log(String(admitted));
  cluster.worker.disconnect();
}
