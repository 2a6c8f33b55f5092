// Written as for ESP-DL v1, with nothing of edgedl in it. Its last call is a bad one.
#include "dl_variable.hpp"

using namespace dl;
using namespace std;

int main() {
  int16_t pixels[6] = {1, 2, 3, 4, 5, 6};
  int16_t* buffer = (int16_t*)tool::malloc_aligned_prefer(6, sizeof(int16_t), 16);
  void* wide = tool::calloc_aligned_prefer(3, 4, 128);
  assert((uintptr_t)wide % 128 == 0 && ((int*)wide)[2] == 0);
  tool::free_aligned_prefer(wide);
  tool::copy_memory(buffer, pixels, sizeof pixels);

  Tensor<int16_t> input;
  input.set_element(buffer).set_exponent(-3).set_shape({2, 3}).set_auto_free(true);
  Tensor<int16_t>* output = new Tensor<int16_t>;
  output->set_shape({6}).malloc_element();
  output->transpose(input, {1, 0})
      .transpose({})
      .expand_dims({0})
      .squeeze()
      .set_value({0, 1, 0, 1}, 0);
  output->print();
  cout << output->check_element(pixels, 1, false) << output->get_element_value({1, 2}) << endl;
  delete output;
  input.reshape({4});
}
