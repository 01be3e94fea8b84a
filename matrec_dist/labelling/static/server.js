// Requests to matrec. Each carries the token of this page's own address.

const token = encodeURIComponent(new URLSearchParams(location.search).get("token") ?? "");

/** The server refused the request, or was not there (status 0). */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function photoAddress(id, size) {
  return `photos/${id}/${size}?token=${token}`;
}

export async function ask(name, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`api/${name}?token=${token}`, options);
  } catch {
    throw new Refusal("matrec is not answering. Every label shown as saved is on disk; run matrec label again to go on.", 0);
  }
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response.json();
}
