#include <algorithm>
#include <utility>
#include <vector>

#include <weft/datatype/buffer.hpp>
#include <weft/datatype/layout.hpp>
#include <weft/datatype/run_list.hpp>

namespace weft::datatype {
namespace {

/// Each entry of a longer list is flattened if it has up to this many.
constexpr std::size_t flat_entry_runs = 4;

class Solid final : public Layout {
 public:
  explicit Solid(std::size_t size) noexcept : Layout(size, 1) {}

  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override {
    mover.strided(memory, stride, packed, size(), size(), count);
  }

  void list_runs(std::ptrdiff_t origin, Runs& runs) const override { append(runs, {origin, size()}); }

 private:
  void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                 std::size_t length) const noexcept override {
    mover.run(memory + offset, packed, length);
  }
};

class Loop final : public Layout {
 public:
  explicit Loop(Array array) noexcept : Layout(array.size(), array.run_count()), array_(std::move(array)) {}

  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override {
    const Layout& body = *array_.first.layout;
    memory = displace(memory, array_.first.offset);
    if (displace(memory, stride) == displace(memory, array_.stride, array_.count)) {  // the two loops are one
      return body.move_whole(mover, memory, array_.stride, packed, count * array_.count);
    }
    for (; count != 0; --count, memory = displace(memory, stride), packed += size()) {
      body.move_whole(mover, memory, array_.stride, packed, array_.count);
    }
  }

  void list_runs(std::ptrdiff_t origin, Runs& runs) const override { array_.list_runs(origin, runs); }

 private:
  void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                 std::size_t length) const noexcept override {
    array_.first.layout->move(mover, displace(memory, array_.first.offset), array_.stride, offset, packed, length);
  }

  Array array_;
};

class Sequence final : public Layout {
 public:
  Sequence(std::span<const Array> arrays, std::size_t size, std::size_t run_count)
      : Layout(size, run_count), arrays_(arrays.begin(), arrays.end()), starts_(arrays.size() + 1) {
    for (std::size_t i = 0; i < arrays.size(); ++i) starts_[i + 1] = starts_[i] + arrays[i].size();
  }

  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override {
    for (; count != 0; --count, memory = displace(memory, stride), packed += size()) {
      move_part(mover, memory, 0, packed, size());
    }
  }

  void list_runs(std::ptrdiff_t origin, Runs& runs) const override {
    for (const Array& array : arrays_) array.list_runs(origin, runs);
  }

 private:
  void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                 std::size_t length) const noexcept override {
    auto index = static_cast<std::size_t>(std::upper_bound(starts_.begin(), starts_.end(), offset) - starts_.begin());
    for (--index; length != 0; ++index) {
      const auto& [first, stride, count] = arrays_[index];
      const std::size_t taken = std::min(length, starts_[index + 1] - offset);
      if (taken == starts_[index + 1] - starts_[index]) {
        first.layout->move_whole(mover, displace(memory, first.offset), stride, packed, count);
      } else {
        first.layout->move(mover, displace(memory, first.offset), stride, offset - starts_[index], packed, taken);
      }
      offset += taken;
      packed += taken;
      length -= taken;
    }
  }

  std::vector<Array> arrays_;
  std::vector<std::size_t> starts_;  // where each array begins when packed, and then the size
};

bool evenly_spaced(const Runs& runs) noexcept {
  const auto breaks_pattern = [stride = runs[1].offset - runs[0].offset](const Run& run, const Run& next) {
    return next.size != run.size || next.offset - run.offset != stride;
  };
  return std::adjacent_find(runs.begin(), runs.end(), breaks_pattern) == runs.end();
}

// Every layout's origin is its first packed byte, so that all offsets lie within the bounds that have been checked.
Array compile_runs(Runs& runs) {
  if (runs.size() == 1) return {run_layout(runs[0]), 0, 1};
  if (runs.size() > flat_record_runs && evenly_spaced(runs)) {
    return {run_layout(runs[0]), runs[1].offset - runs[0].offset, runs.size()};
  }
  const std::ptrdiff_t origin = runs[0].offset;
  for (Run& run : runs) run.offset -= origin;
  return {{origin, std::make_shared<RunList>(std::span(runs.data(), runs.size()))}, 0, 1};
}

}  // namespace

void Layout::move(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::size_t offset, std::byte* packed,
                  std::size_t length) const noexcept {
  if (offset == 0 && length == size_) return move_whole(mover, memory, stride, packed, 1);
  memory = displace(memory, stride, offset / size_);
  if (const std::size_t within = offset % size_; within != 0 && length != 0) {
    const std::size_t head = std::min(length, size_ - within);
    move_part(mover, memory, within, packed, head);
    memory = displace(memory, stride);
    packed += head;
    length -= head;
  }
  const std::size_t whole = length / size_;
  const std::size_t tail = length % size_;
  if (whole != 0) move_whole(mover, memory, stride, packed, whole);
  if (tail != 0) move_part(mover, displace(memory, stride, whole), 0, packed + (length - tail), tail);
}

void Array::list_runs(std::ptrdiff_t origin, Runs& runs) const {
  for (std::size_t i = 0; i < count; ++i) {
    first.layout->list_runs(origin + first.offset + static_cast<std::ptrdiff_t>(i) * stride, runs);
  }
}

Placement run_layout(Run run) { return {run.offset, std::make_shared<Solid>(run.size)}; }

void LayoutCompiler::add(const Placement& element, std::ptrdiff_t displacement, std::ptrdiff_t stride,
                         std::size_t count) {
  if (!element.layout || count == 0) return;
  const Layout& layout = *element.layout;
  const std::ptrdiff_t offset = element.offset + displacement;
  if (layout.run_count() == 1 && (count == 1 || stride == static_cast<std::ptrdiff_t>(layout.size()))) {
    return append(runs_, {offset, count * layout.size()});
  }
  Array array{{offset, element.layout}, stride, count};
  if (array.run_count() <= flat_entry_runs || runs_.size() + array.run_count() <= flat_record_runs) {
    return array.list_runs(0, runs_);
  }
  close_runs();
  arrays_.push_back(std::move(array));
}

void LayoutCompiler::close_runs() {
  if (!runs_.empty()) arrays_.push_back(compile_runs(runs_));
  runs_.clear();
}

Placement LayoutCompiler::finish() && {
  close_runs();
  if (arrays_.empty()) return {};
  if (arrays_.size() == 1 && arrays_[0].count == 1) return std::move(arrays_[0].first);

  const std::ptrdiff_t origin = arrays_[0].first.offset;
  std::size_t size = 0;
  std::size_t run_count = 0;
  for (Array& array : arrays_) {
    array.first.offset -= origin;
    size += array.size();
    run_count += array.run_count();
  }
  if (arrays_.size() == 1) return {origin, std::make_shared<Loop>(std::move(arrays_[0]))};
  return {origin, std::make_shared<Sequence>(std::span(arrays_.data(), arrays_.size()), size, run_count)};
}

}  // namespace weft::datatype
