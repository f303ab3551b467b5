// Each workload is a way for jobs to arrive, and three parts with the milliseconds that one job spends in each.
const MIXES = [
  { minifyScript: 30, syncJournal: 6, renderPage: 4 },
  { compileView: 8, hashPassword: 90, validateOrders: 2 },
  { importFeed: 6, commitOrder: 3, signToken: 2 },
  { renderMarkdown: 110, readConfig: 3, drawQrCode: 70 },
  { parseStyles: 12, writeAuditLog: 2, answerQuery: 5 },
  { zipInJavaScript: 80, localizeDate: 4, runCommand: 20 },
  { copyState: 3, encodeProtobuf: 2, highlightCode: 9 },
  { diffRevisions: 15, compressReport: 4, parseBody: 6 },
  { searchCustomers: 7, importCsv: 105, commitOrder: 65 },
  { compoundInterest: 2, pickVersion: 5, cleanComment: 3 },
  { encodeImage: 125, renderInvoice: 6, syncJournal: 3 },
  { packOrders: 3, compileSchema: 14, parseScript: 25 },
  { answerQuery: 75, minifyScript: 20, readConfig: 8 },
  { signToken: 10, renderPage: 3, writeAuditLog: 85 },
  { validateOrders: 60, runCommand: 12, importCsv: 2 },
];
const ARRIVALS = ['express', 'fastify', 'koa', 'websocket', 'timers', 'promises', 'stream', 'messages'];

// Every mix comes twice, in two ways.
module.exports = [...MIXES, ...MIXES].map((mix, index) => ({
  arrival: ARRIVALS[index % ARRIVALS.length],
  mix,
}));
