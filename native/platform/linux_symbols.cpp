// Names come from the symbol table in each file. dladdr knows only exported functions, which from
// Node 24 leaves out V8's, and it waits for as long as the loop's thread is loading an addon.
#include "platform/linux_files.h"
#include "platform/symbols.h"

#ifdef LOOPSCOPE_LINUX

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <array>
#include <map>
#include <vector>

namespace loopscope::platform {
namespace {

constexpr size_t kMostSymbols = 1 << 20;
constexpr size_t kSymbolsInOneRead = 1024;
constexpr size_t kLongestSymbol = 160;

struct Loaded {
  uintptr_t address;  // What to look for.
  bool found = false;
  uintptr_t bias = 0, header = 0;
  std::string path = {};
};

int FindLoaded(dl_phdr_info* info, size_t, void* data) {
  auto& loaded = *static_cast<Loaded*>(data);
  for (const Elf64_Phdr* part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
       part++) {
    if (part->p_type != PT_LOAD) continue;
    uintptr_t start = info->dlpi_addr + part->p_vaddr;
    if (part->p_offset == 0) loaded.header = start;
    loaded.found |= loaded.address - start < part->p_memsz;
  }
  if (!loaded.found) return 0;
  loaded.bias = info->dlpi_addr;
  // musl names the executable, and glibc does not.
  if (reinterpret_cast<uintptr_t>(info->dlpi_phdr) != getauxval(AT_PHDR))
    loaded.path = info->dlpi_name;
  return 1;
}

// Zero where the file is too short.
template <typename Value>
Value ReadAt(const File& file, uint64_t offset) {
  Value value{};
  return pread(file.fd(), &value, sizeof value, static_cast<off_t>(offset)) > 0 ? value : Value{};
}

std::vector<Elf64_Shdr> SectionsOf(const File& file) {
  auto header = ReadAt<Elf64_Ehdr>(file, 0);
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  ssize_t size = static_cast<ssize_t>(sections.size() * sizeof(Elf64_Shdr));
  if (pread(file.fd(), sections.data(), size, static_cast<off_t>(header.e_shoff)) != size)
    return {};
  return sections;
}

// -1 for code that has no file.
int OpenFileOf(const Loaded& loaded) {
  bool is_file = loaded.found && (loaded.path.empty() || loaded.path[0] == '/');
  return is_file ? Open(loaded.path.empty() ? "/proc/self/exe" : loaded.path.c_str()) : -1;
}

// An upgrade may have replaced the file. Its opening has the sizes of its parts, and its build id.
bool IsLoadedFrom(const Loaded& loaded, const File& file) {
  using Opening = std::array<char, 1024>;
  return file.is_open() && ReadAt<Opening>(file, 0) == Read<Opening>(loaded.header);
}

// Only where each function starts is held. The rest is read from the file when it is needed.
class SymbolTable {
 public:
  explicit SymbolTable(const File& file) {
    std::vector<Elf64_Shdr> sections = SectionsOf(file);
    // A stripped file still has the table of its exports.
    Elf64_Shdr table{};
    for (const Elf64_Shdr& each : sections) {
      if (each.sh_type == SHT_SYMTAB || (each.sh_type == SHT_DYNSYM && table.sh_type != SHT_SYMTAB))
        table = each;
    }
    symbols_ = table.sh_offset;
    names_ = table.sh_link < sections.size() ? sections[table.sh_link].sh_offset : 0;
    Sort(file, std::min<size_t>(table.sh_size / sizeof(Elf64_Sym), kMostSymbols));
  }

  void Describe(const File& file, const Loaded& loaded, NativeFunction& function) const {
    uintptr_t value = loaded.address - loaded.bias;
    auto after = std::partition_point(functions_.begin(), functions_.end(),
                                      [&](uint64_t each) { return each >> 32 <= value; });
    if (after == functions_.begin()) return;
    auto symbol = ReadAt<Elf64_Sym>(file, symbols_ + (after[-1] & UINT32_MAX) * sizeof(Elf64_Sym));
    if (value - symbol.st_value >= symbol.st_size) return;
    auto name = ReadAt<std::array<char, kLongestSymbol>>(file, names_ + symbol.st_name);
    function.symbol.assign(name.begin(), std::find(name.begin(), name.end(), 0));
    function.start = loaded.bias + symbol.st_value;
    function.end = function.start + symbol.st_size;
  }

 private:
  void Sort(const File& file, size_t count) {
    functions_.reserve(count);
    for (size_t first = 0; first < count; first += kSymbolsInOneRead) {
      auto symbols = ReadAt<std::array<Elf64_Sym, kSymbolsInOneRead>>(
          file, symbols_ + first * sizeof(Elf64_Sym));
      for (size_t index = first; index < std::min(count, first + kSymbolsInOneRead); index++) {
        const Elf64_Sym& symbol = symbols[index - first];
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0 &&
            symbol.st_value <= UINT32_MAX)
          functions_.push_back(symbol.st_value << 32 | index);
      }
    }
    std::sort(functions_.begin(), functions_.end());
  }

  uint64_t symbols_, names_;
  // Each has an address in its upper half, and an index in its lower.
  std::vector<uint64_t> functions_;
};

}  // namespace

NativeFunction FunctionAt(uintptr_t address) {
  // Never destroyed, because threads may still be using them at exit.
  static auto& mutex = *new Mutex;
  static auto& tables = *new std::map<std::pair<std::string, uintptr_t>, SymbolTable>;

  Loaded loaded{address};
  dl_iterate_phdr(FindLoaded, &loaded);
  NativeFunction function{address, address + 1, {}, loaded.path};
  File file(OpenFileOf(loaded), File::kOwned);
  if (!IsLoadedFrom(loaded, file)) return function;
  Lock lock(mutex);
  tables.try_emplace({loaded.path, loaded.bias}, file)
      .first->second.Describe(file, loaded, function);
  return function;
}

// Nothing ever writes to these pages, so the kernel maps them from the file again on the next use.
void ReleaseExportTables() {
  Loaded loaded{reinterpret_cast<uintptr_t>(FindSymbol("napi_create_object"))};
  dl_iterate_phdr(FindLoaded, &loaded);
  File file(OpenFileOf(loaded), File::kOwned);
  if (!IsLoadedFrom(loaded, file)) return;
  uintptr_t page = getpagesize();
  for (const Elf64_Shdr& section : SectionsOf(file)) {
    uint32_t type = section.sh_type;
    if (type != SHT_GNU_HASH && type != SHT_DYNSYM && type != SHT_STRTAB) continue;
    uintptr_t start = (loaded.bias + section.sh_addr + page - 1) / page * page;
    uintptr_t end = (loaded.bias + section.sh_addr + section.sh_size) / page * page;
    if (section.sh_flags == SHF_ALLOC && start < end)
      madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
  }
}

}  // namespace loopscope::platform

#else

namespace loopscope::platform {

NativeFunction FunctionAt(uintptr_t address) { return {address, address + 1, {}, {}}; }
void ReleaseExportTables() {}

}  // namespace loopscope::platform

#endif
