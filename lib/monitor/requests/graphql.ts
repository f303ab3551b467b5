// GraphQL servers announce nothing in common, but their requests all name the operation in one way.

const SEARCHED_BYTES = 4096;
const OPENING = /^\{\s*"(?:query|operationName|variables|extensions)"\s*:/;
const IS_GRAPHQL =
  /"query"\s*:\s*"(?:\s|\\[nrt])*(?:query|mutation|subscription|fragment)\b|"persistedQuery"/;
const CHOSEN = /"operationName"\s*:\s*"([A-Z_a-z]\w{0,199})"/;
const DEFINED =
  /(?:"query"\s*:\s*"|\})(?:\s|\\[nrt])*(?:query|mutation|subscription)(?:\s|\\[nrt])+([A-Z_a-z]\w{0,199})(?:\s|\\[nrt])*[({@]/;
const OPENING_BYTES = 32;
const BRACE = 0x7b;
/** What the third byte of an OPENING can be. Testing it spares most other JSON being made into text. */
const THIRD_BYTES = new Set(Buffer.from('qove \n\r\t"'));

function operationIn(json: string): string | undefined {
  return IS_GRAPHQL.test(json) ? (CHOSEN.exec(json) ?? DEFINED.exec(json))?.[1] : undefined;
}

/** From a chunk that opens a body. Clients put the name before or after the query, so both ends are searched. */
export function operationInBody(chunk: unknown): string | undefined {
  const isText = typeof chunk === 'string';
  if (isText ? chunk[0] !== '{' : !(chunk instanceof Buffer) || chunk[0] !== BRACE) return undefined;
  if (!isText && !THIRD_BYTES.has((chunk as Buffer)[2])) return undefined;
  const { length } = chunk as Buffer;
  const text = (start: number, end: number): string =>
    isText ? chunk.slice(start, end) : (chunk as Buffer).toString('latin1', start, end);
  if (!OPENING.test(text(0, OPENING_BYTES))) return undefined;
  const ending = text(Math.max(SEARCHED_BYTES, length - SEARCHED_BYTES), length);
  return operationIn(text(0, SEARCHED_BYTES) + ending);
}

export function operationInUrl(url: string): string | undefined {
  if (!/[?&](?:query|operationName)=/.test(url)) return undefined;
  const fields = new URLSearchParams(url.slice(url.indexOf('?'), SEARCHED_BYTES));
  const { query, operationName, extensions } = Object.fromEntries(fields);
  return operationIn(JSON.stringify({ query, operationName }) + (extensions ?? ''));
}
