/** Telling the addon how a response went, for a request that holds a permit or may be refunded. */

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

import { At, Verdict, board, hot } from '../addon';
import { announce } from '../changes';
import { wakeSoon } from '../waiting';

/** What to call as each connection closes. Node tells nothing to a response that is in a pipeline. */
const queues = new WeakMap<Socket, Set<() => void>>();

function queueOf(socket: Socket): Set<() => void> {
  const queue = queues.get(socket) ?? new Set();
  if (!queues.has(socket)) {
    queues.set(socket, queue);
    socket.once('close', () => {
      for (const close of queue) close();
    });
  }
  return queue;
}

/** Express and Fastify meet an error in the middle of a response by closing a sound connection. */
function wasCutShort({ socket, httpVersionMajor }: IncomingMessage, response: ServerResponse) {
  return httpVersionMajor === 1 && response.headersSent && !socket.readableEnded && !socket.errored;
}

/**
 * Ends a stay when the response has been sent or the connection has closed, as it may have already. One
 * that is only a charge ends as the response begins, so that the client's next request finds its refund.
 * @internal
 */
export function attend(
  stay: number,
  isCharge: boolean,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const { socket } = request;
  const queue = response.socket === null ? queueOf(socket) : undefined;
  let isOver = false;
  const leave = (verdict: Verdict) => {
    if (isOver) return;
    isOver = true;
    queue?.delete(close);
    board[At.Cost] = response.headersSent ? response.statusCode : 0;
    board[At.Id] = stay;
    board[At.Verb] = verdict;
    hot.leave();
    announce();
    wakeSoon();
  };
  const close = () => {
    leave(!isCharge && wasCutShort(request, response) ? Verdict.Failure : Verdict.Ignored);
  };
  const finish = () => {
    if (response.writableEnded) leave(Verdict.Success);
  };
  if (socket.destroyed || response.closed || response.writableFinished) {
    leave(Verdict.Ignored);
    return;
  }
  queue?.add(close);
  response.on('finish', finish).on('close', close);
  if (isCharge) {
    const writeHead = response.writeHead.bind(response) as (...args: unknown[]) => ServerResponse;
    response.writeHead = (...args: unknown[]) => {
      const result = writeHead(...args);
      leave(Verdict.Success);
      return result;
    };
  }
}
