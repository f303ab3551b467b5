// The long source map URLs of all threads' scripts. Each distinct text is held once, and the oldest
// are let go past a limit for the whole process.
#pragma once

#include "sampler/sample.h"

namespace loopscope {

// `url` is a JSON string. Any thread may call this.
InlineMap KeepInlineMap(const std::string& url);

}  // namespace loopscope
