#include "platform/linux_files.h"
#include "platform/sockets.h"

#ifdef LOOPSCOPE_LINUX

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <atomic>
#include <cstring>

namespace loopscope::platform {
namespace {

// An emulator may leave any field at zero.
tcp_info InfoOf(int fd) {
  tcp_info info{};
  socklen_t length = sizeof info;
  return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 ? info : tcp_info{};
}

std::atomic<bool> stamps_packets{false};

bool AskForStamps(int fd) {
  int on = 1;
  return setsockopt(fd, SOL_SOCKET, SO_TIMESTAMP, &on, sizeof on) == 0;
}

}  // namespace

// The kernel stamps all packets for as long as any socket asks. This one is never bound or closed.
void StampPackets() {
  if (!stamps_packets.exchange(true)) AskForStamps(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

std::optional<double> AgeOfOldestData(int fd) {
  if (!stamps_packets || !AskForStamps(fd)) return std::nullopt;
  char byte;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(timeval))];
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  if (recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT) != 1) return std::nullopt;
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_TIMESTAMP) return std::nullopt;
  timeval stamp, now;
  std::memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
  gettimeofday(&now, nullptr);
  return static_cast<double>(now.tv_sec - stamp.tv_sec) * 1e3 +
         static_cast<double>(now.tv_usec - stamp.tv_usec) / 1e3;
}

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
void StampPackets() {}
std::optional<double> AgeOfOldestData(int) { return std::nullopt; }
bool HasUnreadData(int) { return false; }
AcceptQueue AcceptQueueOf(int) { return {}; }

}  // namespace loopscope::platform

#endif
