// An HTTP client for the tests' servers.

import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';

/** Sends a request on a connection of its own. The `response` is there once its headers are. */
export function begin(place, path, headers = {}) {
  const request = http.get({ ...place, path, headers, agent: false });
  const response = once(request, 'response').then(([it]) => it);
  response.catch(() => {});
  return { request: request.on('error', () => {}), response };
}

export async function get(place, path, headers) {
  const response = await begin(place, path, headers).response;
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}
