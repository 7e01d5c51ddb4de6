#include <algorithm>
#include <bit>
#include <numeric>

#include <weft/datatype/buffer.hpp>
#include <weft/datatype/run_list.hpp>

namespace weft::datatype {
namespace {

std::size_t total_size(std::span<const Run> runs) noexcept {
  std::size_t size = 0;
  for (const Run& run : runs) size += run.size;
  return size;
}

/// Neighbours in an index list have been joined by chance. Cutting them apart again keeps the loop of one width.
/// Gives that width, or 0 if it would take too many cuts.
std::size_t common_width(std::span<const Run> runs) noexcept {
  const std::size_t size = total_size(runs);
  std::size_t width = 0;
  for (const Run& run : runs) {
    if (run.size == width) continue;
    width = std::gcd(width, run.size);
    if (size / width > runs.size() * 3 / 2) return 0;
  }
  return width;
}

/// Covers the runs with windows, in order. Gives none if that takes more than `limit`.
std::vector<Window> cover(std::span<const Run> runs, std::size_t limit) {
  Few<Window, flat_record_runs> windows;
  std::size_t start = 0;
  Window last{runs.front().offset, 0, 0};
  for (Run run : runs) {
    while (run.size != 0) {
      // A run joins the last window only if it fits whole, after the bytes that are there.
      const std::ptrdiff_t at = run.offset - last.offset;
      if (run.size > Window::width || at < 64 - std::countl_zero(last.mask) ||
          static_cast<std::size_t>(at) > Window::width - run.size) {
        if (last.mask != 0) windows.push_back(last);
        if (windows.size() >= limit) return {};
        last = {run.offset, 0, start};
      }
      const std::size_t taken = std::min(run.size, Window::width);
      last.mask |= ~std::uint64_t{0} >> (Window::width - taken) << (run.offset - last.offset);
      run = {run.offset + static_cast<std::ptrdiff_t>(taken), run.size - taken};
      start += taken;
    }
  }
  windows.push_back(last);
  return {windows.begin(), windows.end()};
}

}  // namespace

[[gnu::flatten]] RunList::RunList(std::span<const Run> runs, std::size_t width)
    : Layout(total_size(runs), runs.size()), width_(width) {
  const std::ptrdiff_t origin = runs[0].offset;
  if (width != 0) {
    std::ptrdiff_t* offset = extend(offsets_, size() / width);
    for (const Run& run : runs) {
      for (std::size_t at = 0; at < run.size; at += width) {
        *offset++ = run.offset - origin + static_cast<std::ptrdiff_t>(at);
      }
    }
    return;
  }
  std::ptrdiff_t* offset = extend(offsets_, runs.size());
  std::size_t* start = extend(starts_, runs.size() + 1);
  std::size_t sum = *start++ = 0;
  for (const Run& run : runs) {
    *offset++ = run.offset - origin;
    *start++ = sum += run.size;
  }
}

[[gnu::flatten]] RunList::RunList(const IndexList& blocks, std::ptrdiff_t origin, std::size_t element_size,
                                  std::size_t size)
    : Layout(size, blocks.displacements.size()),
      width_(blocks.uniform() ? static_cast<std::size_t>(blocks.lengths[0]) * element_size : 0) {
  const std::ptrdiff_t unit = blocks.unit;
  std::ptrdiff_t* offset = extend(offsets_, run_count());
  if (blocks.uniform()) {
    blocks.for_each([&](std::ptrdiff_t displacement, std::ptrdiff_t) { *offset++ = displacement * unit - origin; });
    return;
  }
  std::size_t* start = extend(starts_, run_count() + 1);
  std::size_t sum = *start++ = 0;
  blocks.for_each([&](std::ptrdiff_t displacement, std::ptrdiff_t length) {
    if (length == 0) return;
    *offset++ = displacement * unit - origin;
    *start++ = sum += static_cast<std::size_t>(length) * element_size;
  });
  if (const auto listed = static_cast<std::size_t>(offset - offsets_.data()); listed < run_count()) {
    offsets_.resize(listed);
    starts_.resize(listed + 1);
    set_run_count(listed);
  }
}

Ref<const RunList> RunList::tuned(std::span<const Run> runs) {
  const Ref<RunList> list = make_ref<RunList>(runs, common_width(runs));
  // A window costs as much as one run of any width, or several of a known one. Alone it may serve several records.
  list->windows_ = cover(runs, list->width_ != 0 ? std::max<std::size_t>(runs.size() / 4, 1) : runs.size() * 2 / 3);
  return list;
}

bool RunList::is_one_run() const noexcept {
  for (std::size_t run = 1; run < offsets_.size(); ++run) {
    if (offsets_[run] != static_cast<std::ptrdiff_t>(start_of(run))) return false;
  }
  return true;
}

void RunList::move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                         std::size_t count) const noexcept {
  if (mover.windowed != nullptr && !windows_.empty()) return mover.windowed(memory, stride, packed, windows_, count);
  if (constexpr std::size_t many_runs = 8; width_ != 0 && offsets_.size() >= many_runs) {
    return mover.indexed(memory, stride, packed, {offsets_.data(), offsets_.size()}, width_, count);
  }

  // Other small records go field by field, in batches that stay in the first-level cache, so that each loop has one
  // width.
  constexpr std::size_t batch = 32;
  constexpr std::size_t small_record = 256;
  while (size() <= small_record && count >= batch / 4) {
    const std::size_t taken = std::min(count, batch);
    for (std::size_t run = 0; run < offsets_.size(); ++run) {
      mover.strided(displace(memory, offsets_[run]), stride, packed + start_of(run), size(), size_of(run), taken);
    }
    memory = displace(memory, stride, taken);
    packed += taken * size();
    count -= taken;
  }
  for (; count != 0; --count, memory = displace(memory, stride), packed += size()) {
    move_runs(mover, memory, 0, offsets_.size(), packed);
  }
}

void RunList::move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                        std::size_t length) const noexcept {
  const auto first_from = [&](std::size_t start) {
    return std::partition_point(windows_.begin(), windows_.end(), [=](const Window& w) { return w.start < start; });
  };
  const auto first = first_from(offset);
  const auto end = first_from(offset + length);
  if (mover.windowed == nullptr || end - first < 2) return move_by_runs(mover, memory, offset, packed, length);

  const auto last = end - 1;  // which may be cut short
  const std::size_t before_last = last->start - offset;
  move_by_runs(mover, memory, offset, packed, first->start - offset);
  mover.windowed(memory, 0, packed + (first->start - offset), {first, last}, 1);
  move_by_runs(mover, memory, last->start, packed + before_last, length - before_last);
}

void RunList::move_by_runs(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                           std::size_t length) const noexcept {
  if (length == 0) return;
  const std::size_t first = run_at(offset);
  const std::size_t last = run_at(offset + length - 1);
  const std::size_t head = std::min(length, start_of(first + 1) - offset);
  mover.run(displace(memory, offsets_[first]) + (offset - start_of(first)), packed, head);
  if (first == last) return;

  const std::size_t before_last = start_of(last) - offset;
  move_runs(mover, memory, first + 1, last, packed + head);
  mover.run(displace(memory, offsets_[last]), packed + before_last, length - before_last);
}

void RunList::move_runs(const Mover& mover, std::byte* memory, std::size_t first, std::size_t end,
                        std::byte* packed) const noexcept {
  const auto offsets = std::span(offsets_.data() + first, end - first);
  width_ != 0 ? mover.indexed(memory, 0, packed, offsets, width_, 1)
              : mover.ragged(memory, offsets, packed, &starts_[first]);
}

std::size_t RunList::run_at(std::size_t offset) const noexcept {
  if (width_ != 0) return offset / width_;
  return static_cast<std::size_t>(std::upper_bound(starts_.begin(), starts_.end(), offset) - starts_.begin()) - 1;
}

void RunList::list_runs(std::ptrdiff_t origin, Runs& runs) const {
  for (std::size_t run = 0; run < offsets_.size(); ++run) append(runs, {origin + offsets_[run], size_of(run)});
}

}  // namespace weft::datatype
