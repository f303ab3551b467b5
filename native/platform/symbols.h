#pragma once

#include <cstdint>
#include <string>

namespace loopscope::platform {

struct NativeFunction {
  uintptr_t start, end;
  std::string symbol;   // As the linker knows it. Empty if it is not known.
  std::string library;  // A path. Empty for the executable, and for code that has no file.
};

// The function at an address of this process. It reads files, and takes some milliseconds for the
// first address in a large one. Only Linux gives names.
NativeFunction FunctionAt(uintptr_t address);

// Looking up Node's exports by name makes megabytes of its symbol tables resident, which count
// against a limit such as PM2's. This gives them back.
void ReleaseExportTables();

}  // namespace loopscope::platform
