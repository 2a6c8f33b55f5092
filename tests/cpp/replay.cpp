// Runs one tensor method for each line of standard input, and answers each with a line of JSON.
// A line is: type, method, subject, then the arguments in the method's order. A list is its
// length and its items; a tensor is its shape, its exponent and its data; text is a list of bytes.
#include <iostream>
#include <sstream>
#include <string>

#include "dl_variable.hpp"

namespace {

std::istringstream words;
std::string printed;
bool refused;

template <typename T>
T number() {
  double value = 0;
  words >> value;
  return static_cast<T>(value);
}

template <typename T = int>
std::vector<T> list() {
  std::vector<T> items(number<size_t>());
  for (T& item : items) item = number<T>();
  return items;
}

std::string text() {
  const std::vector<char> bytes = list<char>();
  return std::string(bytes.begin(), bytes.end());
}

template <typename T>
dl::Tensor<T> tensor() {
  dl::Tensor<T> result;
  result.set_shape(list());
  result.set_exponent(number<int>());
  const std::vector<T> data = list<T>();
  if (!data.empty() && result.malloc_element()) std::copy(data.begin(), data.end(), result.element);
  return result;
}

template <typename T>
void write(const char* key, const T* items, size_t count) {
  std::cout << '"' << key << "\": [";
  for (size_t i = 0; i < count; ++i) std::cout << (i ? ", " : "") << static_cast<double>(items[i]);
  std::cout << "], ";
}

void answer(double value) { std::cout << "\"value\": " << value << ", "; }
void answer(const std::vector<int>& values) { write("value", values.data(), values.size()); }

template <typename T>
void replace(dl::Tensor<T>& subject, dl::Tensor<T> result) {
  if (!refused) subject = result;
}

template <typename T>
void replay(const std::string& op) {
  dl::Tensor<T> t = tensor<T>();
  if (op == "flatten") t.flatten();
  if (op == "set_shape") t.set_shape(list());
  if (op == "reshape") t.reshape(list());
  if (op == "squeeze") t.squeeze(number<int>());
  if (op == "expand_dims") t.expand_dims(number<int>());
  if (op == "expand_dims_list") t.expand_dims(list());
  if (op == "reverse") t.reverse(list());
  if (op == "transpose") t.transpose(list());
  if (op == "set_value") t.set_value(number<T>());
  if (op == "set_value_tensor") t.set_value(tensor<T>());
  if (op == "set_exponent") t.set_exponent(number<int>());
  if (op == "assign") t = tensor<T>();
  if (op == "slice") replace(t, t.slice(list()));
  if (op == "arange") replace(t, dl::Tensor<T>::arange(number<int>()));
  if (op == "get_size") answer(t.get_size());
  if (op == "get_axis_offset") answer(t.get_axis_offset());
  if (op == "get_element_index") answer(t.get_element_index(list()));
  if (op == "get_axis_index") answer(t.get_axis_index(number<int>()));
  if (op == "get_element_value") answer(t.get_element_value(list()));
  if (op == "get_element_value_flat") answer(t.get_element_value(number<int>()));
  if (op == "is_same_shape") answer(t.is_same_shape(tensor<T>()));
  if (op == "print_shape") t.print_shape();
  if (op == "print_all") t.print_all(text().c_str());

  const bool has_range = op == "print" || op.find("set_value_range") == 0;
  const std::vector<int> range = has_range ? list() : std::vector<int>();
  if (op == "set_value_range") t.set_value(range, number<T>());
  if (op == "set_value_range_tensor") t.set_value(range, tensor<T>());
  if (op == "print") t.print(range, text().c_str());

  const bool has_input = op == "transpose_from" || op == "copy_element";
  const dl::Tensor<T> input = has_input ? tensor<T>() : dl::Tensor<T>();
  if (op == "transpose_from") t.transpose(input, list());
  if (op == "copy_element") t.copy_element(input, number<bool>());

  if (op == "check_element") {
    const std::vector<T> expected = list<T>();
    const int bias = number<int>(), info = number<int>(), failed_number = number<int>();
    answer(t.check_element(expected.data(), bias, info, failed_number));
  }
  const dl::Tensor<T> result(t, op == "copy_construct" && number<bool>());
  write("shape", result.shape.data(), result.shape.size());
  write("data", result.element, result.element ? result.get_size() : 0);
  write("text", printed.data(), printed.size());
  std::cout << "\"exponent\": " << result.exponent << ", \"error\": " << refused;
}

}  // namespace

int main() {
  edgedl::set_failure_handler([](const char*) { refused = true; });
  edgedl::set_text_sink([](const char* piece, size_t size) { printed.append(piece, size); });
  std::cout.precision(17);
  for (std::string line, type, op; std::getline(std::cin, line);) {
    words = std::istringstream(line);
    printed.clear();
    refused = false;
    words >> type >> op;
    std::cout << '{';
    if (type == "uint8") replay<uint8_t>(op);
    if (type == "int8") replay<int8_t>(op);
    if (type == "int16") replay<int16_t>(op);
    if (type == "float32") replay<float>(op);
    std::cout << "}\n";
  }
}
