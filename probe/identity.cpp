#include "identity.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

namespace gridwright {
namespace {

constexpr char kUnknownIdentity[] = "unknown";
// A shorter build id was typed in by hand, and need not change with the code.
constexpr size_t kShortestBuildId = 8;

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset < bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// What lies past the end reads as zeros, so a damaged file is harmless.
template <class T>
T read_at(std::string_view bytes, uint64_t offset) {
  T value{};
  slice(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

struct Section {
  std::string_view name, content;
};

std::vector<Section> elf_sections(std::string_view file) {
  std::vector<Section> sections;
  if (slice(file, 0, 6) != ELFMAG "\2\1") return sections;  // 64-bit, little-endian
  const auto elf = read_at<Elf64_Ehdr>(file, 0);
  const auto header = [&](uint64_t index) {
    return read_at<Elf64_Shdr>(file, elf.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr table = header(elf.e_shstrndx);
  const std::string_view names = slice(file, table.sh_offset, table.sh_size);
  for (uint64_t index = 0; index < elf.e_shnum; ++index) {
    const Elf64_Shdr section = header(index);
    const std::string_view name = slice(names, section.sh_name, names.size());
    sections.push_back(
        {name.substr(0, name.find('\0')), slice(file, section.sh_offset, section.sh_size)});
  }
  return sections;
}

bool holds_kernels(const std::string& path) {
  const MappedFile file(path);
  for (const Section& section : elf_sections(file.bytes())) {
    if (section.name == ".nv_fatbin" || section.name == ".hip_fatbin") return true;
  }
  return false;
}

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) {
    digits += "0123456789abcdef"[byte >> 4];
    digits += "0123456789abcdef"[byte & 15];
  }
  return digits;
}

// A sum of mixed words, each salted with its place, which numpy can work out quickly too.
uint64_t content_hash(std::string_view bytes) {
  uint64_t sum = bytes.size();
  for (uint64_t index = 0; index * 8 < bytes.size(); ++index) {
    uint64_t word = read_at<uint64_t>(bytes, index * 8) + (index + 1) * 0x9e3779b97f4a7c15;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    sum += word ^ (word >> 31);
  }
  return sum;
}

std::string identity_of(std::string_view content) {
  for (const Section& section : elf_sections(content)) {
    if (section.name != ".note.gnu.build-id") continue;
    const auto note = read_at<Elf64_Nhdr>(section.content, 0);
    const std::string_view id = slice(section.content, sizeof note + sizeof "GNU", note.n_descsz);
    if (id.size() >= kShortestBuildId) return "build-id:" + hexadecimal(id);
  }
  const uint64_t hash = content_hash(content);
  return "hash:" + hexadecimal({reinterpret_cast<const char*>(&hash), sizeof hash});
}

// Unlike dladdr, this does not wait for a thread that is running a library's constructors.
std::string file_at(const void* address) {
  struct Search {
    uintptr_t address;
    const char* found;
  } search{reinterpret_cast<uintptr_t>(address), ""};
  const auto visit = [](dl_phdr_info* object, size_t, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    for (int index = 0; index < object->dlpi_phnum; ++index) {
      const auto& segment = object->dlpi_phdr[index];
      const uintptr_t offset = wanted.address - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
      wanted.found = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

struct CallStack {
  std::array<const void*, 32> frames{};
  size_t depth = 0;
};

CallStack call_stack() {
  const auto visit = [](_Unwind_Context* frame, void* data) {
    auto& stack = *static_cast<CallStack*>(data);
    stack.frames[stack.depth++] = reinterpret_cast<const void*>(_Unwind_GetIP(frame));
    return stack.depth < stack.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  CallStack stack;
  _Unwind_Backtrace(visit, &stack);
  return stack;
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const off_t size = lseek(file, 0, SEEK_END);
  void* memory = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (memory != MAP_FAILED) bytes_ = {static_cast<const char*>(memory), static_cast<size_t>(size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

Holder::Shared Holder::of_file(const char* path) {
  char resolved[PATH_MAX];
  return std::make_shared<Holder>(realpath(path, resolved) ? resolved : path, "");
}

Holder::Shared Holder::of_image(std::string_view image) {
  return std::make_shared<Holder>("", identity_of(image));
}

Holder::Shared Holder::of_address(const void* address) {
  const std::string path = file_at(address);
  if (path.empty()) return nullptr;
  // One library may load thousands of modules, and should be read once.
  static std::mutex mutex;
  static auto& known = *new std::map<std::string, Shared>;
  const std::lock_guard lock(mutex);
  Shared& holder = known[path];
  if (!holder) holder = of_file(path.c_str());
  return holder;
}

Holder::Shared Holder::of_caller() {
  Shared previous;
  for (const void* frame : call_stack().frames) {
    Shared holder = of_address(frame);
    if (!holder || holder == previous) continue;
    if (holds_kernels(holder->path())) return holder;
    previous = holder;
  }
  return std::make_shared<Holder>("", kUnknownIdentity);
}

std::string Holder::identity() {
  const std::lock_guard lock(mutex_);
  if (identity_.empty()) {
    const MappedFile file(path_);
    identity_ = file.bytes().empty() ? kUnknownIdentity : identity_of(file.bytes());
  }
  return identity_;
}

size_t elf_image_size(const void* image) {
  const auto elf = read_at<Elf64_Ehdr>({static_cast<const char*>(image), sizeof(Elf64_Ehdr)}, 0);
  return std::max(elf.e_shoff + size_t{elf.e_shnum} * elf.e_shentsize,
                  elf.e_phoff + size_t{elf.e_phnum} * elf.e_phentsize);
}

}  // namespace gridwright
