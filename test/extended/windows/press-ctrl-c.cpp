// Runs the command line in COMMAND on this console, presses Ctrl-C there when a byte comes on
// standard input, and exits as the command does.
#include <windows.h>

int wmain() {
  STARTUPINFOW startup{};
  startup.cb = sizeof startup;
  startup.dwFlags = STARTF_USESTDHANDLES;
  startup.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
  startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
  PROCESS_INFORMATION child;
  // Whether Ctrl-C is ignored passes on to children.
  SetConsoleCtrlHandler(nullptr, FALSE);
  if (!CreateProcessW(nullptr, _wgetenv(L"COMMAND"), nullptr, nullptr, TRUE, 0, nullptr, nullptr,
                      &startup, &child))
    return 100;
  SetConsoleCtrlHandler(nullptr, TRUE);

  char byte;
  DWORD length, code;
  ReadFile(GetStdHandle(STD_INPUT_HANDLE), &byte, 1, &length, nullptr);
  if (!GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0)) return 101;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &code);
  return static_cast<int>(code);
}
