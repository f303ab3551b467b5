#include "platform/linux_files.h"
#include "platform/sockets.h"

#ifdef LOOPSCOPE_LINUX

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace loopscope::platform {
namespace {

// An emulator may leave any field at zero.
tcp_info InfoOf(int fd) {
  tcp_info info{};
  socklen_t length = sizeof info;
  return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 ? info : tcp_info{};
}

}  // namespace

std::optional<double> TimeSinceData(int fd) {
  tcp_info info = InfoOf(fd);
  if (info.tcpi_advmss == 0) return std::nullopt;
  return info.tcpi_last_data_recv;
}

bool HasUnreadData(int fd) {
  int bytes = 0;
  return ioctl(fd, FIONREAD, &bytes) == 0 && bytes > 0;
}

// For a listening socket, the kernel gives these two fields another meaning.
AcceptQueue AcceptQueueOf(int listener) {
  tcp_info info = InfoOf(listener);
  if (info.tcpi_state != TCP_LISTEN) return {};
  return {static_cast<double>(info.tcpi_unacked), static_cast<double>(info.tcpi_sacked)};
}

}  // namespace loopscope::platform

#else

namespace loopscope::platform {

std::optional<double> TimeSinceData(int) { return std::nullopt; }
bool HasUnreadData(int) { return false; }
AcceptQueue AcceptQueueOf(int) { return {}; }

}  // namespace loopscope::platform

#endif
