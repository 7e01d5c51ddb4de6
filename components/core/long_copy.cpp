#include <cstdlib>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <weft/core/instruction_set.hpp>
#include <weft/core/long_copy.hpp>
#include <weft/framework/error.hpp>
#include <weft/framework/settings.hpp>

namespace weft {
namespace {

constexpr std::size_t line_size = 64;

constexpr ChoiceParameter style_parameter{
    .name = "copy_style",
    .default_value = "auto",
    .choices = {"auto", "string", "loop"},
    .help =
        "How long payloads are copied: by the processor's string move, or by a vector loop that leaves each shared "
        "cache line with its reader. With auto, AMD's Zen 1 to 4 use the loop.",
};
const BuiltInParameters declared{style_parameter};

#ifdef __x86_64__
bool has_wide_moves() noexcept { return best_instruction_set() >= InstructionSet::avx2; }
bool loops_faster() noexcept { return __builtin_cpu_is("amdfam17h") || __builtin_cpu_is("amdfam19h"); }
#else
bool has_wide_moves() noexcept { return true; }
bool loops_faster() noexcept { return false; }
#endif

std::intptr_t address_of(const std::byte* byte) noexcept { return reinterpret_cast<std::intptr_t>(byte); }

void move_string(std::byte* to, const std::byte* from, std::size_t size) noexcept {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
  std::memcpy(to, from, size);
#endif
}

enum class Stores : bool { cached, past_caches };

/// Unless the stores are cached, `to` is the start of a line.
template <Stores stores>
[[WEFT_TARGET_AVX2, gnu::always_inline]] inline void move_line(std::byte* to, const std::byte* from) noexcept {
  using Half [[gnu::vector_size(line_size / 2), gnu::aligned(1), gnu::may_alias]] = long long;
  const Half low = reinterpret_cast<const Half*>(from)[0];
  const Half high = reinterpret_cast<const Half*>(from)[1];
#ifdef __x86_64__
  if constexpr (stores == Stores::past_caches) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), low);
    return _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + 1, high);
  }
#endif
  reinterpret_cast<Half*>(to)[0] = low;
  reinterpret_cast<Half*>(to)[1] = high;
}

/// Stores whole lines, but for the two ends. `passed` is told an offset in each line's worth that has been read.
template <Stores stores, class Passed>
[[WEFT_TARGET_AVX2]] void move_lines(std::byte* to, const std::byte* from, std::size_t size, Passed passed) noexcept {
  std::size_t at = -address_of(to) & (line_size - 1);
  if (at > 0) move_line<Stores::cached>(to, from);
  for (; at + line_size <= size; at += line_size) {
    move_line<stores>(to + at, from + at);
    passed(at);
  }
  if (at < size) move_line<Stores::cached>(to + size - line_size, from + size - line_size);
  passed(size - 1);
#ifdef __x86_64__
  if constexpr (stores == Stores::past_caches) _mm_sfence();
#endif
}

/// `unclaimed` is what is left of a LastReading.
template <Stores stores>
void move_run(std::byte* to, const std::byte* from, std::size_t size, WritableBytes& unclaimed) noexcept {
  if (copy_style == CopyStyle::string) return move_string(to, from, size);
  if (from != unclaimed.data() || size > unclaimed.size())
    return move_lines<stores>(to, from, size, [](std::size_t) {});
  move_lines<stores>(to, from, size, [spent = unclaimed.data()](std::size_t at) { claim_line(spent[at]); });
  unclaimed = unclaimed.subspan(size);
}

}  // namespace

constinit CopyStyle copy_style = CopyStyle::string;
constinit WritableBytes LastReading::unclaimed_;

bool is_available(CopyStyle style) noexcept { return style != CopyStyle::loop || has_wide_moves(); }

void choose_copy_style(const Settings& settings) {
  enum class Choice : std::uint8_t { automatic, string, loop };
  const auto choice = settings.get_as<Choice>(style_parameter);
  const bool loops = choice == Choice::automatic ? loops_faster() && has_wide_moves() : choice == Choice::loop;
  const CopyStyle style = loops ? CopyStyle::loop : CopyStyle::string;
  if (!is_available(style)) throw Error("copy_style is 'loop', but this processor lacks AVX2");
  copy_style = style;
}

// Where loops are faster, the string move that the C library uses runs at a tenth of its speed if `to` is a few bytes
// further into its page than `from`. For the longest runs it has better ways of its own.
void copy_long_run(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  const auto distance = static_cast<std::size_t>(std::abs(address_of(to) - address_of(from)));
  if (copy_style == CopyStyle::loop && size <= 1_MiB && distance >= size) return stream_bytes(to, from, size);
  std::memmove(to, from, size);
}

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  move_run<Stores::cached>(to, from, size, LastReading::unclaimed_);
}

void stream_past_caches(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if (size < 8_KiB) return stream_bytes(to, from, size);  // the fence would cost too much
  move_run<Stores::past_caches>(to, from, size, LastReading::unclaimed_);
}

void claim_lines(WritableBytes spent) noexcept {
  for (std::size_t at = 0; at < spent.size(); at += line_size) claim_line(spent[at]);
}

}  // namespace weft
