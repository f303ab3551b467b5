#pragma once

#include <napi.h>

namespace loopscope {

// The functions for files and logs that lib/monitor/binding.ts describes.
void ExportRecording(Napi::Env env, Napi::Object exports);

}  // namespace loopscope
