// Each workload is a way for jobs to arrive, and three parts with the milliseconds that one job spends in each.
const MIXES = [
  { renderPage: 90, signToken: 2, parseBody: 3 },
  { answerQuery: 3, validateOrders: 2, writeAuditLog: 1 },
  { hashPassword: 70, compressReport: 120, localizeDate: 1 },
  { commitOrder: 6, packOrders: 2, pickVersion: 3 },
  { minifyScript: 150, parseStyles: 15, highlightCode: 60 },
  { importCsv: 4, importFeed: 4, readConfig: 4 },
  { runCommand: 80, syncJournal: 8, copyState: 2 },
  { searchCustomers: 20, diffRevisions: 25, renderMarkdown: 5 },
  { encodeImage: 65, drawQrCode: 3, zipInJavaScript: 100 },
  { encodeProtobuf: 1, compoundInterest: 8, cleanComment: 2 },
  { compileView: 75, compileSchema: 30, renderInvoice: 2 },
  { parseScript: 2, renderPage: 4, runCommand: 8 },
  { parseBody: 110, copyState: 70, signToken: 10 },
  { syncJournal: 4, hashPassword: 5, compressReport: 6 },
  { commitOrder: 85, answerQuery: 12, cleanComment: 70 },
];
const ARRIVALS = ['express', 'fastify', 'koa', 'websocket', 'timers', 'promises', 'stream', 'messages'];

// Every mix comes twice, in two ways.
module.exports = [...MIXES, ...MIXES].map((mix, index) => ({
  arrival: ARRIVALS[index % ARRIVALS.length],
  mix,
}));
