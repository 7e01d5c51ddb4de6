// Runs the conformance suite on the transport that WEFT_TRANSPORT names.
#include <algorithm>
#include <cstdlib>

#include <gtest/gtest.h>

#include <weft/conformance/suite.hpp>
#include <weft/framework/catalog.hpp>

namespace weft::conformance {
namespace {

class Transport : public testing::TestWithParam<std::size_t> {};

TEST_P(Transport, Promises) {
  const char* name = std::getenv("WEFT_TRANSPORT");
  ASSERT_NE(name, nullptr) << "set WEFT_TRANSPORT to the name of a transport";
  static const Catalog catalog;

  const Verdict verdict =
      checks()[GetParam()].run([&](btl::Job& job) { return btl::open_transport(name, catalog.settings(), job); });

  if (verdict.result == Verdict::Result::skipped) GTEST_SKIP() << verdict.detail;
  EXPECT_EQ(verdict.result, Verdict::Result::kept) << verdict.detail;
}

std::string promise_as_identifier(const testing::TestParamInfo<std::size_t>& check) {
  std::string name(checks()[check.param].promise);
  std::ranges::replace(name, ' ', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, Transport, testing::Range<std::size_t>(0, checks().size()), promise_as_identifier);

}  // namespace
}  // namespace weft::conformance
