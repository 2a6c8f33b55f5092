// What ESP-DL's tensor got wrong, what it lacks, and memory.
#include <cmath>
#include <random>

#include "expect.hpp"

using edgedl::Rounding;
using Ints = std::vector<int>;
using Bytes = edgedl::Tensor<int8_t>;
using Floats = edgedl::Tensor<float>;

template <typename T>
Ints values(const edgedl::Tensor<T>& t) {
  return Ints(t.element, t.element + t.get_size());
}

Bytes counting(const Ints& shape) {
  return Bytes::arange(edgedl::detail::element_count(shape)).reshape(shape);
}

Floats floats(std::vector<float> data) {
  Floats view;
  return Floats(view.set_element(data.data()).set_shape({static_cast<int>(data.size())}));
}

void axes_follow_numpy() {
  EXPECT(counting({2, 3}).expand_dims(-1).shape == Ints{2, 3, 1});
  EXPECT(counting({2, 3}).expand_dims(-3).shape == Ints{1, 2, 3});
  EXPECT(counting({2, 3}).expand_dims(Ints{0}).shape == Ints{1, 2, 3});
}

void bad_calls_change_nothing() {
  Bytes t = counting({2, 3}), bare;
  bare.set_shape({2, 3});
  EXPECT_FAILURE("squeeze: rank 2 has no axis 2", t.squeeze(2));
  EXPECT_FAILURE("no axis 3", t.expand_dims(3));
  EXPECT_FAILURE("no axis -3", t.reverse({-3}));
  EXPECT_FAILURE("repeat", t.reverse({0, -2}));
  EXPECT_FAILURE("repeat", t.transpose({1, 1}));
  EXPECT_FAILURE("no axis 7", bare.transpose(t, {0, 7}));
  EXPECT_FAILURE("needs 7 elements, but the storage holds 6", t.set_shape({7}));
  EXPECT_FAILURE("too many", bare.set_shape({65536, 65536}));
  EXPECT_FAILURE("do not make", t.reshape({65536, 65536, 65536, 65536, -1}));
  EXPECT_FAILURE("no element 6", t.get_element_value(6));
  EXPECT_FAILURE("no element (0, 3)", t.get_element_value({0, 3}));
  EXPECT_FAILURE("no element -1", t.get_axis_index(-1));
  EXPECT_FAILURE("no element 0", Bytes().get_axis_index(0));
  EXPECT_FAILURE("no storage", bare.reverse({}));
  EXPECT_FAILURE("the value has no storage", t.set_value(bare));
  EXPECT_FAILURE("starts after its end", t.set_value({1, 1, 2, 1}, 9));
  EXPECT_FAILURE("broadcast", t.set_value({1, 1, 0, 3}, counting({1, 2})));
  EXPECT_FAILURE("storage already", t.set_element(t.element));
  EXPECT_FAILURE("null", t.check_element(nullptr));
  EXPECT(t.shape == Ints{2, 3} && values(t) == Ints{0, 1, 2, 3, 4, 5});
  EXPECT(bare.shape == Ints{2, 3} && !bare.element);
}

// The test's runner limits each allocation to 64 MB.
void a_full_heap_is_reported() {
  Floats t;
  t.set_shape({1 << 30});
  EXPECT_FAILURE("out of memory", EXPECT(!t.malloc_element()));
  EXPECT_FAILURE("out of memory", EXPECT(!t.calloc_element()));
  EXPECT_FAILURE("out of memory", EXPECT(Floats::arange(1 << 30).get_size() == 0));
}

void a_tensor_may_be_its_own_input() {
  Bytes t = counting({2, 3}), flat = counting({6});
  const int8_t* const address = t.element;
  EXPECT(values(flat.transpose(t)) == Ints{0, 3, 1, 4, 2, 5} && flat.shape == Ints{3, 2});
  EXPECT(values(t.transpose(t)) == values(flat) && t.element == address);
  Bytes head(flat.flatten(), false);
  EXPECT(values(flat.set_value({1, 6}, head.set_shape({5}))) == Ints{0, 0, 3, 1, 4, 2});
  EXPECT(values(flat = head) == Ints{0, 0, 3, 1, 4});
}

void ownership_is_never_inherited() {
  int8_t buffer[3] = {7, 8, 9};
  Bytes wrapper;
  wrapper.set_element(buffer).set_shape({3});
  Bytes copy = wrapper, assigned, shallow = counting({3});
  assigned = wrapper;
  std::vector<Bytes> many(5, copy);
  many.push_back(copy);
  many.erase(many.begin());
  EXPECT(shallow.copy_element(wrapper, false).element == buffer);
  wrapper = counting({3});
  EXPECT(wrapper.element == buffer && buffer[2] == 2);
  wrapper = counting({4});
  EXPECT(wrapper.element != buffer && values(many[4]) == Ints{7, 8, 9});
  EXPECT(values(assigned) == values(copy));
  const int8_t* const address = copy.element;
  EXPECT(Bytes(std::move(copy)).element == address && copy.get_size() == 0);
}

void text_and_comparison() {
  EXPECT_PRINTED("\nt | shape = (2)\n0 1 \n", counting({2}).print_all("t"));
  EXPECT_PRINTED(" [0:2] | exponent:0 | shape = (3)\n[0 1]\n", counting({3}).print({-9, 2}));
  const Floats odd = floats({NAN, INFINITY, 1});
  EXPECT(odd.check_element(odd.element, 0));
  EXPECT_PRINTED("element[0]: nan v.s. 1\nelement[2]: 1 v.s. nan\n",
                 EXPECT(!odd.check_element(floats({1, INFINITY, NAN}).element, 2, false, 5)));
}

void floats_print_as_printf_does() {
  std::mt19937 random(1);
  std::vector<float> cases = {0.0f, -0.0f, 999999.5f, 100000.5f, 1e-4f, 1e-45f, 3.4028235e38f};
  while (cases.size() < 20000) {
    const int bits = 1 + random() % 24, power = static_cast<int>(random() % 250) - 149;
    const float mantissa = random() % (1 << bits);
    cases.push_back(std::ldexp(cases.size() % 2 ? mantissa : -mantissa, power));
    cases.push_back(mantissa / 16);
  }
  for (const float value : cases) {
    char wanted[32];
    std::snprintf(wanted, sizeof wanted, "%g", value);
    const auto print = [value] { edgedl::detail::Printer() << value; };
    EXPECT_PRINTED(wanted, print());
  }
}

void conversions_round_once_and_saturate() {
  const Floats real = floats({-1.25f, 1.25f, 0.24999999f, 100, -INFINITY, NAN});
  const Bytes up = edgedl::quantize<int8_t>(real, -1);
  EXPECT(values(up) == Ints{-2, 3, 0, 127, -128, 0} && up.exponent == -1);
  EXPECT(edgedl::quantize<int8_t>(real, -1, Rounding::half_even).element[1] == 2);
  EXPECT(values(edgedl::requantize<uint8_t>(up, 0)) == Ints{0, 2, 0, 64, 0, 0});
  EXPECT(edgedl::dequantize(up).element[3] == 63.5f);
  EXPECT(edgedl::quantize<int8_t>(floats({-1, 0.5f})).exponent == -7);
  EXPECT(edgedl::quantize<int8_t>(floats({1})).exponent == -6);
  EXPECT_FAILURE("NaN", edgedl::quantize<int8_t>(real));
  EXPECT_FAILURE("exponent 121", edgedl::quantize<int8_t>(real, 121));
}

void the_tracker_names_a_leak() {
  edgedl::Tracker& tracker = edgedl::tracker();
  std::vector<Bytes> leaked(1, counting({2, 3}));
  tracker.sweep();
  const edgedl::Tracked buffer("scratch", edgedl::Type::int16, 20);
  tracker.sweep();
  leaked.resize(100);  // moves it
  tracker.reset_peak();
  EXPECT_PRINTED("tensor int8 (2, 3), 6 bytes, age 2\n26 bytes now, 26 at the peak\n",
                 tracker.print(1));
  tracker.print(0);
  EXPECT(printed.find("scratch int16 (10), 20 bytes, age 1\n") != std::string::npos);
}

// The sanitizers report what these leak or overrun.
void mixed_calls_keep_memory_flat() {
  std::mt19937 random(2);
  const auto pick = [&] { return static_cast<int>(random() % 6) - 2; };
  int failures = 0;
  Bytes pool[3];
  edgedl::tracker().reset_peak();
  for (int call = 0; call < 100000; ++call) {
    Bytes &t = pool[random() % 3], &other = pool[random() % 3];
    const Ints pair = {pick(), pick()}, range = {pick(), pick(), pick(), pick()};
    switch (random() % 10) {
      case 0:
        t = Bytes::zeros({pick() + 2, pick() + 1});
        break;
      case 1:
        t = other;
        break;
      case 2:
        t = other.slice(range);
        break;
      case 3:
        t.transpose(other, pair);
        break;
      case 4:
        t.reverse({pick()});
        break;
      case 5:
        t.set_value(range, other);
        break;
      case 6:
        t.set_shape(pair).calloc_element();
        break;
      case 7:
        t.copy_element(other, true);
        break;
      case 8:
        std::swap(t, other);
        break;
      default:
        t.reshape(pair).free_element();
    }
    failures += !std::exchange(failure, "").empty();
  }
  EXPECT(failures > 10000 && failures < 90000);
  EXPECT(edgedl::tracker().peak_bytes() <= 4 * 20);  // the pool and one temporary, of 5 by 4
}

int main() {
  return run_tests({axes_follow_numpy, bad_calls_change_nothing, a_full_heap_is_reported,
                    a_tensor_may_be_its_own_input, ownership_is_never_inherited,
                    text_and_comparison, floats_print_as_printf_does,
                    conversions_round_once_and_saturate, the_tracker_names_a_leak,
                    mixed_calls_keep_memory_flat});
}
