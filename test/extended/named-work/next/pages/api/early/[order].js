export default async function handler(_, response) {
  response.send(await globalThis.answer('early'));
}
