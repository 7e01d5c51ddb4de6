#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include <weft/core/pooled.hpp>
#include <weft/datatype/buffer.hpp>
#include <weft/datatype/layout.hpp>
#include <weft/datatype/run_list.hpp>

namespace weft::datatype {
namespace {

/// Each entry of a longer list is flattened if it has up to this many.
constexpr std::size_t flat_entry_runs = 4;

// Nearly every new type has one or two of the smallest layouts, and malloc would take longer than all else about them.

class Solid final : public Layout, public Pooled<Solid> {
 public:
  explicit Solid(std::size_t size) noexcept : Layout(size, 1) {}

  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override {
    mover.strided(memory, stride, packed, size(), size(), count);
  }

  bool crowds_cache(std::ptrdiff_t stride) const noexcept override {
    return size() <= 64 && stride != 0 && stride % 1024 == 0;
  }

  void list_runs(std::ptrdiff_t origin, Runs& runs) const override { append(runs, {origin, size()}); }

 private:
  void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                 std::size_t length) const noexcept override {
    mover.run(memory + offset, packed, length);
  }
};

class Loop final : public Layout, public Pooled<Loop> {
 public:
  Loop(const Ref<const Layout>& body, std::ptrdiff_t stride, std::size_t count) noexcept
      : Layout(count * body->size(), count * body->run_count()), array_{{0, body}, stride, count} {}

  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override {
    const Layout& body = *array_.first.layout;
    if (displace(memory, stride) == displace(memory, array_.stride, array_.count)) {  // the two loops are one
      return body.move_array(mover, memory, array_.stride, packed, count * array_.count);
    }
    for (; count != 0; --count, memory = displace(memory, stride), packed += size()) {
      body.move_array(mover, memory, array_.stride, packed, array_.count);
    }
  }

  bool crowds_cache(std::ptrdiff_t /*stride*/) const noexcept override {
    return run_count() >= many_crowded_runs && array_.first.layout->crowds_cache(array_.stride);
  }

  void list_runs(std::ptrdiff_t origin, Runs& runs) const override { array_.list_runs(origin, runs); }

 private:
  void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                 std::size_t length) const noexcept override {
    array_.first.layout->move(mover, memory, array_.stride, offset, packed, length);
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
        first.layout->move_array(mover, displace(memory, first.offset), stride, packed, count);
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

/// Whether an array is one run.
bool is_solid(const Layout& element, std::ptrdiff_t stride, std::size_t count) noexcept {
  return element.run_count() == 1 && (count == 1 || stride == static_cast<std::ptrdiff_t>(element.size()));
}

Placement place_runs(const Runs& runs) {
  if (runs.size() == 1) return place_run(runs[0]);
  return {runs[0].offset, make_ref<RunList>(std::span(runs.data(), runs.size()))};
}

bool evenly_spaced(const Runs& runs) noexcept {
  const auto breaks_pattern = [stride = runs[1].offset - runs[0].offset](const Run& run, const Run& next) {
    return next.size != run.size || next.offset - run.offset != stride;
  };
  return std::adjacent_find(runs.begin(), runs.end(), breaks_pattern) == runs.end();
}

/// For a layout of several runs.
Ref<const Layout> tune(const Layout& layout) {
  Runs runs;
  runs.reserve(layout.run_count());
  layout.list_runs(0, runs);
  if (runs.size() > flat_record_runs && evenly_spaced(runs)) {
    return place_array(place_run(runs[0]), 0, runs[1].offset, runs.size()).layout;
  }
  return RunList::tuned({runs.data(), runs.size()});
}

}  // namespace

const Layout& Layout::warm_up(std::size_t bytes) const noexcept {
  moved_ += bytes;
  if (moved_ / moves_before_tuning < size_) return *this;
  best_ = this;
  try {
    if (run_count_ > 1 && can_be_listed()) best_ = (tuned_ = tune(*this)).get();
  } catch (const std::bad_alloc&) {  // it goes on as it is
  }
  return *best_;
}

void Layout::move(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::size_t offset, std::byte* packed,
                  std::size_t length) const noexcept {
  const Layout& best = best_for(length);
  if (offset == 0 && length == size_) return best.move_whole(mover, memory, stride, packed, 1);
  memory = displace(memory, stride, offset / size_);
  if (const std::size_t within = offset % size_; within != 0 && length != 0) {
    const std::size_t head = std::min(length, size_ - within);
    best.move_part(mover, memory, within, packed, head);
    memory = displace(memory, stride);
    packed += head;
    length -= head;
  }
  const std::size_t whole = length / size_;
  const std::size_t tail = length % size_;
  if (whole != 0) best.move_whole(mover, memory, stride, packed, whole);
  if (tail != 0) best.move_part(mover, displace(memory, stride, whole), 0, packed + (length - tail), tail);
}

void Array::list_runs(std::ptrdiff_t origin, Runs& runs) const {
  for (std::size_t i = 0; i < count; ++i) {
    first.layout->list_runs(origin + first.offset + static_cast<std::ptrdiff_t>(i) * stride, runs);
  }
}

Placement place_run(Run run) { return {run.offset, make_ref<Solid>(run.size)}; }

Placement place_array(const Placement& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::size_t count) {
  if (!element.layout || count == 0) return {};
  const std::ptrdiff_t offset = element.offset + displacement;
  if (count == 1) return {offset, element.layout};
  if (is_solid(*element.layout, stride, count)) return place_run({offset, count * element.layout->size()});
  return {offset, make_ref<Loop>(element.layout, stride, count)};
}

Placement place_blocks(const Placement& element, std::ptrdiff_t stride, const IndexList& blocks, std::size_t count) {
  if (!element.layout || count == 0) return {};
  const Layout& layout = *element.layout;
  const std::size_t longest = blocks.uniform() ? static_cast<std::size_t>(blocks.lengths[0]) : count;
  if (!is_solid(layout, stride, longest)) {
    LayoutCompiler compiler;
    blocks.for_each([&](std::ptrdiff_t displacement, std::ptrdiff_t length) {
      compiler.add(element, displacement * blocks.unit, stride, static_cast<std::size_t>(length));
    });
    return std::move(compiler).finish();
  }
  const std::size_t first = blocks.lengths.find([](std::ptrdiff_t length) { return length != 0; });
  const std::ptrdiff_t origin = blocks.displacements[first] * blocks.unit;
  Ref<RunList> list = make_ref<RunList>(blocks, origin, layout.size(), count * layout.size());
  if (list->is_one_run()) return place_run({element.offset + origin, list->size()});
  return {element.offset + origin, std::move(list)};
}

[[gnu::flatten]] void LayoutCompiler::add(const Placement& element, std::ptrdiff_t displacement, std::ptrdiff_t stride,
                                          std::size_t count) {
  if (!element.layout || count == 0) return;
  const std::ptrdiff_t offset = element.offset + displacement;
  if (is_solid(*element.layout, stride, count)) return append(runs_, {offset, count * element.layout->size()});
  Array array{{offset, element.layout}, stride, count};
  if (array.run_count() <= flat_entry_runs || runs_.size() + array.run_count() <= flat_record_runs) {
    return array.list_runs(0, runs_);
  }
  close_runs();
  arrays_.push_back(std::move(array));
}

void LayoutCompiler::close_runs() {
  if (!runs_.empty()) arrays_.push_back({place_runs(runs_), 0, 1});
  runs_.clear();
}

Placement LayoutCompiler::finish() && {
  if (arrays_.empty()) return runs_.empty() ? Placement() : place_runs(runs_);
  close_runs();
  if (arrays_.size() == 1) return place_array(arrays_[0].first, 0, arrays_[0].stride, arrays_[0].count);

  const std::ptrdiff_t origin = arrays_[0].first.offset;
  std::size_t size = 0;
  std::size_t run_count = 0;
  for (Array& array : arrays_) {
    array.first.offset -= origin;
    size += array.size();
    run_count += array.run_count();
  }
  return {origin, make_ref<Sequence>(std::span(arrays_.data(), arrays_.size()), size, run_count)};
}

}  // namespace weft::datatype
