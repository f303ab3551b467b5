#include "recording/exports.h"

#include "recording/log_sink.h"
#include "recording/thread_file.h"
#include "values.h"

namespace loopscope {

using platform::SharedFile;

void ExportRecording(Napi::Env env, Napi::Object exports) {
  auto add = [&](const char* name, auto function) {
    exports.Set(name, Napi::Function::New(env, function, name));
  };
  auto add_test = [&](const char* name, auto test) {
    add(name, [test](Call call) { return Napi::Boolean::New(call.Env(), test(call)); });
  };
  // The handle is missing only in a worker that is being terminated.
  auto add_for_thread = [&](const char* name, auto function) {
    add(name, [function](Call call) -> Napi::Value {
      auto thread = HeldAt<ThreadFile>(call, 0);
      return thread ? Napi::Value::From(call.Env(), function(*thread, call)) : Napi::Value();
    });
  };

  add("openThreadFile", [](Call call) {
    auto rows = static_cast<size_t>(NumberAt(call, 1));
    return Hold(call.Env(), ThreadFile::Open(TextAt(call, 0), rows));
  });
  add_for_thread("memoryOf", [](ThreadFile& thread, Call call) {
    return BufferOf(call.Env(), thread.memory(), thread.mapped_bytes());
  });
  add_for_thread("claim", [](ThreadFile& thread, Call) { return thread.file().TryLock(); });
  add_for_thread("rename", [](ThreadFile& thread, Call call) {
    return thread.file().Rename(TextAt(call, 1));
  });
  add_for_thread("isAlive",
                 [](ThreadFile& thread, Call) { return thread.file().IsLockedByOther(); });
  add_for_thread("takeRecords", [](ThreadFile& thread, Call) { return thread.TakeRecords(); });
  add_for_thread("peekRecords", [](ThreadFile& thread, Call) { return thread.PeekRecords(); });
  add_for_thread("followRecords", [](ThreadFile& thread, Call) { return thread.FollowRecords(); });
  add_for_thread("sendLine",
                 [](ThreadFile& thread, Call call) { return thread.SendLine(TextAt(call, 1)); });
  add_for_thread("takeLine", [](ThreadFile& thread, Call) {
    std::string line = thread.PeekLine();
    thread.DropLine(line.size());
    return line;
  });

  add("openFile", [](Call call) {
    return Hold(call.Env(), SharedFile::Open(TextAt(call, 0), SharedFile::kRead));
  });
  add("lockFile", [](Call call) {
    auto file = SharedFile::Open(TextAt(call, 0), SharedFile::kCreate);
    return Hold(call.Env(), file && file->TryLock() ? file : nullptr);
  });
  add("mapFile", [](Call call) {
    auto bytes = static_cast<size_t>(NumberAt(call, 1));
    auto file = SharedFile::Open(TextAt(call, 0), SharedFile::kReadAndWrite);
    return BufferOf(call.Env(), file ? file->Map(bytes) : nullptr, bytes);
  });
  add("close", [](Call call) { Release(call.Env(), call[0]); });
  add_test("isLocked", [](Call call) { return platform::IsLocked(TextAt(call, 0)); });
  add("remove", [](Call call) { platform::Remove(TextAt(call, 0)); });
  add("removeIfUnused", [](Call call) { platform::RemoveIfUnused(TextAt(call, 0)); });

  // Never destroyed, because workers may still be starting at exit.
  static auto& note_mutex = *new platform::Mutex;
  static auto& note = *new std::string;
  add("setMainThreadNote", [](Call call) {
    platform::Lock lock(note_mutex);
    note = TextAt(call, 0);
  });
  add("mainThreadNote", [](Call call) {
    platform::Lock lock(note_mutex);
    return Napi::String::New(call.Env(), note);
  });

  add("openLog", [](Call call) {
    return Hold(call.Env(), LogSink::For(static_cast<int>(NumberAt(call, 0))));
  });
  add_test("writeLog", [](Call call) {
    auto log = HeldAt<LogSink>(call, 0);
    return log && log->Write(TextAt(call, 1));
  });
  add("flushLog", [](Call call) {
    if (auto log = HeldAt<LogSink>(call, 0)) log->Flush(NumberAt(call, 1));
  });
}

}  // namespace loopscope
