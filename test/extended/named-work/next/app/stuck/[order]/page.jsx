export const dynamic = 'force-dynamic';

export default async function Order() {
  return <p>{await globalThis.answer('stuck')}</p>;
}
