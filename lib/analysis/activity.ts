// Names what Node or native code was doing at a sample, by the frames above the application's.
import type { Activity } from '../model/activity.js';
import { isApplicationFrame } from '../model/frame.js';
import { packageOf } from '../model/names.js';
import type { NativeFrame } from '../model/record.js';
import { type CodeSample, heaviest, weightOf } from './samples.js';

interface Sign {
  activity: Activity;
  /** The name of a native function. */
  native?: RegExp;
  /** One of Node's own JavaScript frames, as in `fs readFileSync`. */
  node?: RegExp;
  systemCall?: RegExp;
  /** It says little of a collection that it sets off. */
  vague?: true;
}

/** The first that fits is taken, so a purpose comes before the means that serve it. */
const SIGNS: readonly Sign[] = [
  // Whatever called into JavaScript is no longer at work itself.
  { activity: 'running promise callbacks', native: /::MicrotaskQueue::(Run|Perform)/, vague: true },
  {
    activity: 'cloning or serializing a value',
    native: /::StructuredClone/,
    node: / structuredClone$|^v8 (de)?serialize$/,
  },
  { activity: "receiving a worker's message", native: /^node::worker::MessagePort::(Receive|On)Message/ },
  { activity: 'sending a message to a worker', native: /^node::worker::MessagePort::PostMessage/ },
  { activity: 'cloning or serializing a value', native: /^node::worker::Message::(Des|S)erialize/ },
  {
    activity: "receiving a process's message",
    node: /^internal\/child_process\S* (parseChannelMessages|channel\.onread)$/,
  },
  {
    activity: 'sending a message to a process',
    node: /^internal\/child_process\S* (writeChannelMessage|target\._send)$/,
  },
  { activity: 'running a child process', native: /^uv_spawn$/, node: /child_process \S*(spawn|exec)/ },
  { activity: 'starting a worker', node: /^internal\/worker Worker$/ },
  {
    activity: 'TLS handshake',
    native: /^(SSL_do_handshake$|ossl_statem_(accept|connect)$|state_machine$|tls_(construct|process)_)/,
  },
  {
    activity: 'setting up TLS',
    native: /^node::crypto::(SecureContext::|TLSWrap::Wrap)/,
    node: / createSecureContext$/,
  },
  { activity: 'TLS encryption', native: /^(node::crypto::TLSWrap::(Clear|DoWrite)|SSL_(read|write))/ },
  {
    activity: 'cryptography',
    native: /^(node::crypto::(?!TLSWrap|NodeBIO)|ncrypto::|EVP_)/,
    node: /^internal\/crypto\//,
  },
  {
    activity: 'compression',
    native: /^(node::(Zlib|Brotli|Zstd|CompressionStream)|(Cr_z_)?(de|in)flate$|Brotli|ZSTD_)/,
    node: /^zlib (zlibBufferSync|processChunkSync)$/,
  },
  {
    activity: 'compiling code',
    native: /^v8::(ScriptCompiler::|internal::(Compiler::|Runtime_Compile|wasm::WasmEngine::SyncCompile))/,
    node: / (wrapSafe|compileSourceTextModule)$/,
  },
  {
    activity: 'waiting for module hooks',
    node: /^internal\/modules\/esm\/hooks \S*(makeSyncRequest|waitForWorker)$/,
  },
  { activity: 'loading modules', node: /^internal\/(modules\/|bootstrap\/realm )/ },
  { activity: 'parsing JSON', native: /^v8::internal::(Builtin_JsonParse|JsonParser)/ },
  { activity: 'writing JSON', native: /^v8::internal::(Builtin_JsonStringify|(Fast)?JsonStringif)/ },
  {
    activity: 'capturing a stack trace',
    native: /^v8::internal::(Isolate::CaptureAndSetErrorStack|ErrorUtils::GetFormattedStack)/,
  },
  { activity: 'writing to the console', node: /^internal\/console\// },
  { activity: 'network I/O', native: /^(uv_(try_)?write2?|uv_tcp_\w+|uv_udp_\w+|uv__server_io)$/ },
  {
    activity: 'file I/O',
    native: /^(node::fs::|uv_fs_)/,
    node: /^fs \S+Sync$/,
    systemCall: /^(f(data)?sync|pread|pwrite|open|stat|getdents|flock)$/,
  },
  { activity: 'HTTP/2', native: /^(node::http2::|nghttp2_)/ },
  { activity: 'parsing HTTP', native: /^llhttp_/ },
  {
    activity: 'converting text',
    native: /^(node::(StringBytes|StringDecoder|encoding_binding|i18n)::|simdutf::)/,
  },
  {
    activity: 'garbage collection',
    native: /^v8::internal::(Heap::CollectGarbage|IncrementalMarking|Sweeper|MarkCompactCollector)/,
  },
  {
    activity: 'network I/O',
    native: /^(uv__(stream_io|read|udp_io)|node::LibuvStreamWrap::OnUvRead)$/,
    vague: true,
  },
  { activity: 'waiting on a lock', systemCall: /^futex$/ },
  { activity: 'running the event loop', native: /^uv_run$/, vague: true },
];

/** Samples with one stack share its array. */
const signOfStack = new WeakMap<object, number>();

function firstSign(field: 'native' | 'node' | 'systemCall', names: readonly string[]): number {
  const index = SIGNS.findIndex((sign) => names.some((name) => sign[field]?.test(name)));
  return index < 0 ? Infinity : index;
}

function remembered(stack: object, find: () => number): number {
  if (!signOfStack.has(stack)) signOfStack.set(stack, find());
  return signOfStack.get(stack) as number;
}

function signOf({ stack, native = [], systemCall }: CodeSample): number {
  const ofNode = (): string[] => {
    const application = stack.findIndex(isApplicationFrame);
    return stack
      .slice(0, application < 0 ? undefined : application)
      .map((frame) => `${frame.file.replace('node:', '')} ${frame.function}`);
  };
  return Math.min(
    remembered(native, () =>
      firstSign(
        'native',
        native.map(([name]) => name),
      ),
    ),
    remembered(stack, () => firstSign('node', ofNode())),
    systemCall ? firstSign('systemCall', [systemCall]) : Infinity,
  );
}

function addonIn(native: readonly NativeFrame[] = []): Activity | undefined {
  const file = native.findLast(([, file]) => /(?<!\bloopscope[^/]*)\.node$/.test(file))?.[1];
  return file ? `native addon ${packageOf(file) ?? file.slice(file.lastIndexOf('/') + 1)}` : undefined;
}

/** Null in plain JavaScript, and where it is not known. */
export function activityOf(sample: CodeSample): Activity | null {
  if (sample.state === 'gc') return 'garbage collection';
  return addonIn(sample.native) ?? SIGNS[signOf(sample)]?.activity ?? null;
}

/** The same, but a collection counts for the activity that set it off: a large message makes many. */
export function purposeOf(sample: CodeSample): Activity | null {
  if (sample.state !== 'gc') return activityOf(sample);
  const sign = SIGNS[signOf(sample)];
  return addonIn(sample.native) ?? (sign && !sign.vague ? sign.activity : 'garbage collection');
}

/** The one that has most of the time, if any has. */
export function mainActivity(samples: readonly CodeSample[]): Activity | null {
  const most = heaviest(samples, purposeOf, ({ weight }) => weight);
  return weightOf(most) > weightOf(samples) / 2 ? purposeOf(most[0]) : null;
}
