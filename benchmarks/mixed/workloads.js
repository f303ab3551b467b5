// Each workload is a way for jobs to arrive, and three parts with the milliseconds that one job spends in each.
const MIXES = [
  { highlightCode: 85, syncJournal: 2, validateOrders: 4 },
  { renderInvoice: 5, commitOrder: 2, importCsv: 3 },
  { parseScript: 120, encodeProtobuf: 3, hashPassword: 65 },
  { readConfig: 2, signToken: 6, writeAuditLog: 3 },
  { compressReport: 75, answerQuery: 6, renderMarkdown: 20 },
  { drawQrCode: 8, parseBody: 2, syncJournal: 12 },
  { searchCustomers: 100, packOrders: 4, runCommand: 15 },
  { compileSchema: 70, localizeDate: 3, copyState: 10 },
  { cleanComment: 4, renderPage: 2, commitOrder: 20 },
  { minifyScript: 40, zipInJavaScript: 12, pickVersion: 2 },
  { diffRevisions: 95, importFeed: 65, compoundInterest: 3 },
  { encodeImage: 25, compileView: 10, parseStyles: 5 },
  { runCommand: 130, renderPage: 70, readConfig: 6 },
  { hashPassword: 3, copyState: 4, answerQuery: 2 },
  { importCsv: 140, syncJournal: 60, signToken: 3 },
];
const ARRIVALS = ['express', 'fastify', 'koa', 'websocket', 'timers', 'promises', 'stream', 'messages'];

// Every mix comes twice, in two ways.
module.exports = [...MIXES, ...MIXES].map((mix, index) => ({
  arrival: ARRIVALS[index % ARRIVALS.length],
  mix,
}));
