export const GET = async () => new Response(await globalThis.answer('quick'));
